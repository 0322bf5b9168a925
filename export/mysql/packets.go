package mysql

import (
	"encoding/binary"
	"io"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/millrace/millrace/export/internal/record"
	"github.com/millrace/millrace/pool"
)

const (
	// packetHeaderSize covers three bytes of length and one of sequence number.
	packetHeaderSize = 4
	// maxPacketSize is the payload size of a packet that is continued in the next one.
	maxPacketSize = proto.MaxPayloadLen
	// minReadBufferSize is the initial capacity for reads from the socket.
	minReadBufferSize = 256 << 10
)

// A packetReader splits large reads into packets, without copying them.
type packetReader struct {
	source   io.Reader
	sequence byte
	buffer   *pool.Buffer
	storage  []byte // the entire capacity of buffer
	unread   []byte // a subslice of storage
}

func getPayloadSize(header []byte) int {
	return int(binary.LittleEndian.Uint32(header)) & maxPacketSize
}

// readPacket returns one packet's payload, which is borrowed until the next call.
func (p *packetReader) readPacket() ([]byte, error) {
	if len(p.unread) >= packetHeaderSize {
		end := packetHeaderSize + getPayloadSize(p.unread)
		if end <= len(p.unread) && p.unread[3] == p.sequence {
			payload := p.unread[packetHeaderSize:end]
			p.unread = p.unread[end:]
			p.sequence++
			return payload, nil
		}
	}
	return p.waitForPacket()
}

func (p *packetReader) waitForPacket() ([]byte, error) {
	if err := p.fillBuffer(packetHeaderSize); err != nil {
		return nil, err
	}
	end := packetHeaderSize + getPayloadSize(p.unread)
	if err := p.fillBuffer(end); err != nil {
		return nil, err
	}
	payload := p.unread[packetHeaderSize:end]
	// The error with which a server closes the connection has an arbitrary sequence number.
	if p.unread[3] != p.sequence && (len(payload) == 0 || payload[0] != proto.ERR_HEADER) {
		return nil, record.ErrMalformedRow
	}
	p.unread = p.unread[end:]
	p.sequence++
	return payload, nil
}

// fillBuffer reads until at least size bytes are unread.
func (p *packetReader) fillBuffer(size int) error {
	unreadSize := len(p.unread)
	if unreadSize >= size {
		return nil
	}
	if size > len(p.storage) {
		larger := pool.Get(max(minReadBufferSize, size+size/4))
		p.storage = larger.AvailableBuffer()[:larger.Available()]
		copy(p.storage, p.unread)
		p.buffer.Release()
		p.buffer = larger
	} else if cap(p.unread) != cap(p.storage) {
		copy(p.storage, p.unread)
	}
	n, err := io.ReadAtLeast(p.source, p.storage[unreadSize:], size-unreadSize)
	p.unread = p.storage[:unreadSize+n]
	return err
}

func (p *packetReader) release() {
	p.buffer.Release()
	p.buffer, p.storage, p.unread = nil, nil, nil
}

// appendPackets frames payload, and returns the sequence number of the reply.
func appendPackets(dst, payload []byte) (_ []byte, sequence byte) {
	for {
		size := min(len(payload), maxPacketSize)
		dst = binary.LittleEndian.AppendUint32(dst, uint32(size)|uint32(sequence)<<24)
		dst, payload = append(dst, payload[:size]...), payload[size:]
		sequence++
		if size < maxPacketSize {
			return dst, sequence
		}
	}
}

func isEOF(payload []byte) bool { return len(payload) == 5 && payload[0] == proto.EOF_HEADER }

// cutLength removes a length-encoded integer of one, three, four or nine bytes
// from the start of data. If there is none, rest is nil.
func cutLength(data []byte) (length uint64, rest []byte) {
	switch {
	case len(data) >= 1 && data[0] < 0xfb:
		return uint64(data[0]), data[1:]
	case len(data) >= 3 && data[0] == 0xfc:
		return uint64(binary.LittleEndian.Uint16(data[1:])), data[3:]
	case len(data) >= 4 && data[0] == 0xfd:
		return uint64(binary.LittleEndian.Uint32(data) >> 8), data[4:]
	case len(data) >= 9 && data[0] == 0xfe:
		return binary.LittleEndian.Uint64(data[1:]), data[9:]
	}
	return 0, nil
}

// cutString removes a length-encoded string from the start of data. If there is none, rest is nil.
func cutString(data []byte) (text, rest []byte) {
	length, rest := cutLength(data)
	if rest == nil || length > uint64(len(rest)) {
		return nil, nil
	}
	return rest[:length], rest[length:]
}
