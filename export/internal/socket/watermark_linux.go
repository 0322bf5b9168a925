package socket

import (
	"net"
	"syscall"
)

func setLowWatermark(conn *net.TCPConn, size int) (ok bool) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			ok = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVLOWAT, size) == nil
		})
	}
	return ok
}
