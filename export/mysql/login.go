package mysql

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/go-mysql-org/go-mysql/client"
	proto "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/socket"
)

// mariaDBExtendedMetadata is the extended capability that marks JSON columns, which are otherwise LONGTEXT.
const mariaDBExtendedMetadata = 1 << 3

var errCleartextPassword error = driver.NewSourceError(driver.CodeAuthentication,
	"the server requests the password in cleartext, which is only sent over TLS or a Unix socket").
	WithHint("set ssl-mode=verify_identity in the URL")

// A transport is the layer below the login library and below TLS.
type transport struct {
	net.Conn
	// reader lets the greeting be read twice, and saves TLS a system call for each record.
	reader *bufio.Reader
	// forbiddenPayload, if set, must not be sent.
	forbiddenPayload []byte
	hasRejectedWrite bool
	// extendedCapabilities are added to the next packet, the first of the client's handshake.
	extendedCapabilities byte
}

func (t *transport) Read(p []byte) (int, error) { return t.reader.Read(p) }

// Write corrects the login library, which would send the password to any server
// that requests it, and has no option for MariaDB's extended capabilities.
func (t *transport) Write(p []byte) (int, error) {
	if t.forbiddenPayload != nil && len(p) > packetHeaderSize && bytes.Equal(p[packetHeaderSize:], t.forbiddenPayload) {
		t.hasRejectedWrite = true
		return 0, errCleartextPassword
	}
	const extendedOffset = packetHeaderSize + 28
	if t.extendedCapabilities != 0 && len(p) > extendedOffset {
		p = bytes.Clone(p)
		p[packetHeaderSize] &^= byte(proto.CLIENT_LONG_PASSWORD) // to MariaDB, this bit identifies a MySQL client
		p[extendedOffset] = t.extendedCapabilities
		t.extendedCapabilities = 0
	}
	return t.Conn.Write(p)
}

// A greeting is the part of the server's handshake that is needed before the login starts.
type greeting struct {
	offersTLS, offersExtendedMetadata bool
}

// peekGreeting parses the server's handshake without consuming it.
func (t *transport) peekGreeting() (greeting, error) {
	header, err := t.reader.Peek(packetHeaderSize + 1)
	if err != nil {
		return greeting{}, fmt.Errorf("no handshake from the server: %w", err)
	}
	errInvalid := driver.NewSourceError(driver.CodeUnsupported, "invalid MySQL handshake").
		WithHint("check the host and port")
	first, size := header[packetHeaderSize], getPayloadSize(header)
	isKnownPacket := first == proto.ClassicProtocolVersion || first == proto.ERR_HEADER
	if header[3] != 0 || size < 3 || size > 1024 || !isKnownPacket {
		return greeting{}, errInvalid
	}
	packet, err := t.reader.Peek(packetHeaderSize + size)
	if err != nil {
		return greeting{}, fmt.Errorf("truncated handshake from the server: %w", err)
	}
	if first == proto.ERR_HEADER {
		return greeting{}, parseErrorPacket(packet[packetHeaderSize:])
	}
	const flagsOffset, extendedOffset, minLength = 13, 27, 44 // counted from the end of the version
	_, rest, _ := bytes.Cut(packet[packetHeaderSize:], []byte{0})
	if len(rest) < minLength {
		return greeting{}, errInvalid
	}
	flags := uint32(binary.LittleEndian.Uint16(rest[flagsOffset:]))
	isMariaDB := flags&proto.CLIENT_LONG_PASSWORD == 0
	return greeting{
		offersTLS:              flags&proto.CLIENT_SSL != 0,
		offersExtendedMetadata: isMariaDB && rest[extendedOffset]&mariaDBExtendedMetadata != 0,
	}, nil
}

// connect logs in, and registers the connection with registry, which may be nil.
func connect(ctx context.Context, config *config, registry *driver.ConnectionRegistry) (*connection, error) {
	if config.connectTimeout > 0 {
		var cancel context.CancelFunc
		cause := fmt.Errorf("connect-timeout of %v exceeded", config.connectTimeout)
		ctx, cancel = context.WithTimeoutCause(ctx, config.connectTimeout, cause)
		defer cancel()
	}
	c := &connection{config: config, activity: registry.Register(), marker: "/* millrace " + rand.Text()[:12] + " */ "}
	var err error
	c.socket, err = new(net.Dialer).DialContext(ctx, config.network, config.address)
	if err == nil {
		stop := c.interruptOnCancel(ctx)
		err = c.logIn(ctx)
		if !stop() {
			err = context.Cause(ctx)
		}
		if err != nil {
			_ = c.socket.Close()
		}
	}
	if err == nil {
		return c, nil
	}
	err = classifyServerError(err)
	if _, isClassified := errors.AsType[*driver.Error](err); isClassified {
		return nil, fmt.Errorf("cannot connect to %s: %w", config.address, err)
	}
	return nil, driver.NewSourceError(driver.CodeConnection, "cannot connect to %s: %w", config.address, err)
}

func (c *connection) logIn(ctx context.Context) error {
	config := c.config
	t := &transport{Conn: c.socket, reader: bufio.NewReaderSize(c.activity.Monitor(socket.NewReader(c.socket)), 64<<10)}
	offer, err := t.peekGreeting()
	if err != nil {
		return err
	}
	if config.tlsPolicy.isRequired && !offer.offersTLS {
		return driver.NewSourceError(driver.CodeTLS, "the server does not offer TLS, which ssl-mode requires")
	}
	if config.network == "tcp" && config.password != "" {
		t.forbiddenPayload = append([]byte(config.password), 0)
	}
	if offer.offersExtendedMetadata {
		t.extendedCapabilities, c.hasExtendedMetadata = mariaDBExtendedMetadata, true
	}
	usesTLS := offer.offersTLS && config.tlsPolicy.config != nil
	dial := func(context.Context, string, string) (net.Conn, error) { return t, nil }
	configure := func(conn *client.Conn) error {
		if usesTLS {
			conn.SetTLSConfig(config.tlsPolicy.config)
		}
		// Without these capabilities, old and new servers frame a result in the same way.
		conn.UnsetCapability(proto.CLIENT_DEPRECATE_EOF | proto.CLIENT_QUERY_ATTRIBUTES)
		conn.SetAttributes(map[string]string{"program_name": "millrace"})
		conn.BufferSize = 4 << 10
		return conn.SetCollation("utf8mb4_general_ci") // every server supports it
	}
	conn, err := client.ConnectWithDialer(
		ctx, config.network, config.address, config.user, config.password, config.database, dial, configure)
	t.forbiddenPayload = nil
	switch {
	case t.hasRejectedWrite:
		return errCleartextPassword
	case err != nil:
		return classifyLoginError(err, usesTLS)
	}
	// After the login the library's read buffer is empty, so it can be bypassed.
	c.writer, c.packets.source = conn.Conn.Conn, conn.Conn.Conn
	c.serverVersion, c.handshakeID = conn.GetServerVersion(), conn.GetConnectionID()
	return nil
}

// classifyLoginError classifies the login library's errors, which are mostly untyped.
func classifyLoginError(err error, usesTLS bool) error {
	_, isServerError := errors.AsType[*proto.MyError](err)
	switch {
	case isServerError:
		return err
	case strings.Contains(err.Error(), "auth plugin"):
		return driver.NewSourceError(driver.CodeAuthentication, "%w", err)
	case !usesTLS:
		return err
	case strings.Contains(err.Error(), "certificate"):
		return driver.NewSourceError(driver.CodeTLS, "%w", err)
	}
	// An old server that shares no version or cipher suite with the client may just close the connection.
	return driver.NewSourceError(driver.CodeTLS, "TLS negotiation failed: %w", err).
		WithHint("if the server predates TLS 1.2, as some builds of MySQL 5.7 do, set tls-version=TLSv1.1 in the URL")
}
