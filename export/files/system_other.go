//go:build !linux

package files

import (
	"errors"
	"io/fs"
	"os"
)

func openTemporary(string, fs.FileMode) *os.File { return nil }
func linkTemporary(*os.File, string) error       { return errors.ErrUnsupported }
func enlargePipe(*os.File)                       {}
func copyACL(*os.File, string) error             { return nil }
