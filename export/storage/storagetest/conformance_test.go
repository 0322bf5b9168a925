package storagetest_test

import (
	"testing"

	"github.com/millrace/millrace/export/storage/storagetest"
)

func TestMemoryStore_Conformance(t *testing.T) {
	storagetest.Run(t, storagetest.Config{NewDestination: func(*testing.T) storagetest.Opener {
		return storagetest.Destination{Store: new(storagetest.MemoryStore)}
	}})
}
