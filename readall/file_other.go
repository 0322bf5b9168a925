//go:build !linux

package readall

import "os"

func openFile(name string) (osFile, error) {
	f, err := os.Open(name)
	return osFile{f}, err
}
