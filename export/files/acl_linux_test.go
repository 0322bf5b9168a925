package files

import (
	"bytes"
	"testing"

	"golang.org/x/sys/unix"
)

func TestPath_KeepsACL(t *testing.T) {
	runWithEachStaging(t, func(t *testing.T) {
		const name = "system.posix_acl_access"
		// The owner and user 7 may read and write; the group and others may not.
		acl := []byte("\x02\x00\x00\x00" +
			"\x01\x00\x06\x00\xff\xff\xff\xff" + "\x02\x00\x06\x00\x07\x00\x00\x00" +
			"\x04\x00\x00\x00\xff\xff\xff\xff" +
			"\x10\x00\x06\x00\xff\xff\xff\xff" + "\x20\x00\x00\x00\xff\xff\xff\xff")
		requireNoError(t, exportFile(Path{Name: "f"}, "old"))
		requireNoError(t, unix.Setxattr("f", name, acl, 0))
		requireNoError(t, exportFile(Path{Name: "f"}, "new"))
		actual := make([]byte, 100)
		n, err := unix.Getxattr("f", name, actual)
		requireNoError(t, err)
		if !bytes.Equal(actual[:n], acl) {
			t.Errorf("ACL = %x, expected %x", actual[:n], acl)
		}
	})
}
