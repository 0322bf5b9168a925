//go:build !linux

package socket

import "net"

func setLowWatermark(*net.TCPConn, int) bool { return false }
