package readall

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestFile_KernelFiles(t *testing.T) {
	// These report a size of 0 or 4096, and pid_max must be taken in one read.
	for _, name := range []string{"/proc/version", "/proc/sys/kernel/pid_max", "/sys/devices/system/cpu/online"} {
		expected, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		actual, err := File(name, Limit(int64(len(expected))))
		assertAllocatedResult(t, actual, err, expected)
		for _, spare := range []int{1, minReadSize, 16 << 20} {
			if actual, err := AppendFile(make([]byte, 0, spare), name); err != nil || !bytes.Equal(actual, expected) {
				t.Errorf("%s into %d bytes: actual %q and %v, expected %q", name, spare, actual, err, expected)
			}
		}
	}
}

func TestFile_NamedPipe(t *testing.T) {
	name := filepath.Join(t.TempDir(), "fifo")
	if err := syscall.Mkfifo(name, 0o600); err != nil {
		t.Fatal(err)
	}
	expected := generateRandomData(300_000)
	go func() { _ = os.WriteFile(name, expected, 0) }()
	actual, err := File(name)
	assertAllocatedResult(t, actual, err, expected)
}

func TestFile_InfiniteDevice(t *testing.T) {
	if _, err := File("/dev/zero", Limit(1<<20)); !errors.Is(err, ErrTooLarge) {
		t.Errorf("actual %v", err)
	}
}
