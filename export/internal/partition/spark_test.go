//go:build full

package partition_test

import (
	"testing"

	"github.com/millrace/millrace/internal/testserver"
)

func TestReaders_Spark(t *testing.T) {
	differences, err := testserver.RunSpark(readScript(t, "spark.py"), writeTables(t))
	if differences != "" || err != nil {
		t.Error(differences, err)
	}
}
