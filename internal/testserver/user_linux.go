package testserver

import (
	"os"
	"syscall"
)

// nobodyID is the UID and GID of the servers when the tests run as root, which the servers reject.
const nobodyID = 65534

func chownToServerUser(path string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	return os.Chown(path, nobodyID, nobodyID)
}

// newSysProcAttr drops root privileges, and has the kernel kill the server if the test process crashes.
func newSysProcAttr() *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if os.Geteuid() == 0 {
		attributes.Credential = &syscall.Credential{Uid: nobodyID, Gid: nobodyID}
	}
	return attributes
}
