// Package socket reads a long stream from a server with few, large reads.
//
// A database writes 8 or 16 KiB at a time, and each write wakes a blocked reader.
// If client and server share cores, those context switches slow the server.
package socket

import (
	"crypto/tls"
	"errors"
	"net"
	"os"
	"time"
)

const (
	// lowWatermark is the value of SO_RCVLOWAT: the bytes that must arrive before a read returns.
	lowWatermark = 128 << 10
	// watermarkTimeout limits the wait for lowWatermark bytes, because a stream may pause or end.
	watermarkTimeout = 2 * time.Millisecond
	// minStreamSize is the number of bytes without a pause after which the watermark is raised.
	minStreamSize = 1 << 20
)

// A Reader controls its connection's read deadline until Restore is called.
type Reader struct {
	conn       net.Conn
	tcp        *net.TCPConn // nil for another transport, whose reads are not batched
	streamSize int
	isBatching bool
}

// NewReader returns a Reader of conn.
func NewReader(conn net.Conn) *Reader {
	transport := conn
	if tlsConn, ok := conn.(*tls.Conn); ok {
		transport = tlsConn.NetConn()
	}
	tcp, _ := transport.(*net.TCPConn)
	return &Reader{conn: conn, tcp: tcp}
}

func (r *Reader) Read(p []byte) (int, error) {
	if !r.isBatching && r.tcp != nil && r.streamSize >= minStreamSize {
		r.isBatching, r.streamSize = setLowWatermark(r.tcp, lowWatermark), 0
	}
	if r.isBatching {
		_ = r.conn.SetReadDeadline(time.Now().Add(watermarkTimeout)) // if this fails, so does the read
		n, err := r.conn.Read(p)
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
		r.Restore()
		if n > 0 {
			return n, nil
		}
	}
	n, err := r.conn.Read(p)
	r.streamSize += n
	return n, err
}

// Restore resets the connection's watermark and read deadline. The Reader remains usable.
func (r *Reader) Restore() {
	if r.isBatching {
		setLowWatermark(r.tcp, 1)
		_ = r.conn.SetReadDeadline(time.Time{})
		r.isBatching = false
	}
}
