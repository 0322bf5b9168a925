package mysql

import (
	"context"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/record"
)

const (
	// cleanupTimeout bounds the attempt to stop a statement on a server that may be unreachable.
	cleanupTimeout = 3 * time.Second
	// maxPipelineSize is the size of the commands in one write. They fit in the socket
	// buffers, so the write completes even while the server is blocked on a reply.
	maxPipelineSize = 32 << 10
)

// A connection has logged in. The library only performs the login, since it
// cannot pipeline commands, and would copy and box each row.
//
// Commands are queued, and are sent when the first of their replies is read.
// Replies are read in order, each from beginReply to endReply or an error packet.
type connection struct {
	config   *config
	socket   net.Conn
	writer   io.Writer // socket, or TLS on it
	packets  packetReader
	activity *driver.ConnectionActivity
	// marker is the comment that precedes each statement, by which another connection finds it.
	marker string

	serverVersion       string
	hasExtendedMetadata bool
	handshakeID         uint32
	id                  driver.SessionID
	// isDirect is set if no proxy interprets the protocol. Only then are commands pipelined.
	isDirect bool
	// hasScriptState is set if a query's settings may have changed the default database.
	hasScriptState bool

	queuedCommands [][]byte
	// replySequences has the first sequence number of each reply that is expected or being read.
	replySequences []byte
	// err is the failure that made the connection unusable.
	err      error
	isClosed bool
}

// interruptOnCancel closes the socket if ctx ends before stop is called.
func (c *connection) interruptOnCancel(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, func() { _ = c.socket.Close() })
}

func (c *connection) isMariaDB() bool { return strings.Contains(c.serverVersion, "MariaDB") }

// queueCommand takes ownership of payload, whose first byte is the command.
func (c *connection) queueCommand(payload []byte) {
	c.queuedCommands = append(c.queuedCommands, payload)
}

func (c *connection) queueSQL(command byte, sql string) {
	c.queueCommand(append(append([]byte{command}, c.marker...), sql...))
}

// flushCommands sends queued commands, unless a reply is outstanding.
func (c *connection) flushCommands() error {
	if c.err != nil || len(c.replySequences) > 0 {
		return c.err
	}
	var data []byte
	for len(c.queuedCommands) > 0 {
		payload := c.queuedCommands[0]
		if len(c.replySequences) > 0 && (!c.isDirect || len(data)+len(payload) > maxPipelineSize) {
			break
		}
		var sequence byte
		data, sequence = appendPackets(data, payload)
		if payload[0] != proto.COM_STMT_CLOSE {
			c.replySequences = append(c.replySequences, sequence)
		}
		c.queuedCommands = c.queuedCommands[1:]
	}
	if _, err := c.writer.Write(data); err != nil {
		return c.markFailed(err)
	}
	return nil
}

// beginReply returns the first payload of the next reply.
func (c *connection) beginReply() ([]byte, error) {
	if err := c.flushCommands(); err != nil {
		return nil, err
	}
	c.packets.sequence = c.replySequences[0]
	return c.readPayload()
}

func (c *connection) endReply() { c.replySequences = c.replySequences[1:] }

// readPayload returns a packet that is neither empty nor an error. It is borrowed until the next call.
func (c *connection) readPayload() ([]byte, error) {
	payload, err := c.packets.readPacket()
	switch {
	case err != nil:
		return nil, c.markFailed(err)
	case len(payload) == 0:
		return nil, c.markFailed(record.ErrMalformedRow)
	case payload[0] == proto.ERR_HEADER:
		c.endReply()
		return nil, classifyServerError(parseErrorPacket(payload))
	}
	return payload, nil
}

// markFailed records an error that interrupted a reply, and returns it classified.
func (c *connection) markFailed(err error) error {
	c.err = classifyTransportError(err)
	return c.err
}

// close ends the connection, and any statement that it has left running.
func (c *connection) close() {
	if c.closeSocket() {
		c.killStatement()
	}
}

// closeSocket ends the connection, and reports whether a statement may still be running.
func (c *connection) closeSocket() (isRunning bool) {
	if c.isClosed {
		return false
	}
	c.isClosed, isRunning = true, len(c.replySequences) > 0
	if !isRunning {
		// This only keeps an aborted connection out of the server's log.
		_ = c.socket.SetDeadline(time.Now().Add(cleanupTimeout))
		c.queuedCommands = [][]byte{{proto.COM_QUIT}}
		_ = c.flushCommands()
	}
	_ = c.socket.Close()
	c.packets.release()
	c.err = classifyTransportError(net.ErrClosed)
	return isRunning
}

// killStatement is needed because a server only notices a closed socket when it
// writes. It finds the thread by its marker, since after a restart or behind a
// load balancer the connection's ID may belong to another client.
func (c *connection) killStatement() {
	ctx, cancel := context.WithTimeout(context.Background(), cleanupTimeout)
	defer cancel()
	control, err := connect(ctx, c.config, nil)
	if err != nil {
		return
	}
	defer control.closeSocket()
	defer control.interruptOnCancel(ctx)()
	for {
		threads, _ := control.queryRows("SHOW PROCESSLIST")
		index := slices.IndexFunc(threads, func(thread textRow) bool {
			return strings.HasPrefix(thread.getValue(threadStatementColumn), c.marker)
		})
		if index < 0 || control.executeStatements("KILL "+threads[index].getValue(threadIDColumn)) != nil {
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
}
