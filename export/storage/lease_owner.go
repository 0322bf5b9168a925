package storage

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
)

// A leaseOwner is the process that holds a lease.
type leaseOwner struct {
	Host string `json:"host"`
	PID  int    `json:"pid"`
	// Namespace identifies the host, its boot and the PID namespace. It is "" except on Linux.
	Namespace string `json:"namespace,omitempty"`
}

var getLeaseOwner = sync.OnceValue(func() leaseOwner {
	host, _ := os.Hostname()
	owner := leaseOwner{Host: strings.ToValidUTF8(host, "?"), PID: os.Getpid()}
	bootID, bootErr := os.ReadFile("/proc/sys/kernel/random/boot_id")
	pidNamespace, namespaceErr := os.Readlink("/proc/self/ns/pid")
	if bootErr == nil && namespaceErr == nil && len(bootID) > 0 {
		sum := sha256.Sum256(fmt.Appendf(nil, "%s\n%s\n%s", host, bootID, pidNamespace))
		owner.Namespace = hex.EncodeToString(sum[:16])
	}
	return owner
})

func (o leaseOwner) String() string {
	if o.PID == 0 {
		return "an unknown process"
	}
	return fmt.Sprintf("process %d on host %q", o.PID, o.Host)
}

// isDead reports whether the owner has provably ended. It is false if the PID has been reused.
func (o leaseOwner) isDead() bool {
	if o.PID <= 0 || o.Namespace == "" || o.Namespace != getLeaseOwner().Namespace {
		return false
	}
	process, err := os.FindProcess(o.PID)
	if err == nil {
		defer process.Release() //nolint:errcheck // it only closes a descriptor
		err = process.Signal(syscall.Signal(0))
	}
	return errors.Is(err, os.ErrProcessDone)
}
