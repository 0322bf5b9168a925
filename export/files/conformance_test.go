package files_test

import (
	"testing"

	"github.com/millrace/millrace/export/files"
	"github.com/millrace/millrace/export/storage/storagetest"
)

func TestPath_Conformance(t *testing.T) {
	storagetest.Run(t, storagetest.Config{NewDestination: func(t *testing.T) storagetest.Opener {
		return files.Path{Name: t.TempDir() + "/"}
	}})
}
