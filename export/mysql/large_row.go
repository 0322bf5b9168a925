package mysql

import (
	"github.com/millrace/millrace/export/internal/record"
)

// A largeRow is a row of several packets. It is decoded as they arrive, so that
// a large value is in memory only once.
type largeRow struct {
	connection *connection
	unread     []byte // the remainder of the current packet
	hasMore    bool   // another packet follows
}

func (r *largeRow) readNextPacket() error {
	if !r.hasMore {
		return record.ErrMalformedRow
	}
	payload, err := r.connection.packets.readPacket()
	if err != nil {
		return r.connection.markFailed(err)
	}
	r.unread, r.hasMore = payload, len(payload) == maxPacketSize
	return nil
}

// readFull fills dst.
func (r *largeRow) readFull(dst []byte) error {
	for {
		n := copy(dst, r.unread)
		dst, r.unread = dst[n:], r.unread[n:]
		if len(dst) == 0 {
			return nil
		}
		if err := r.readNextPacket(); err != nil {
			return err
		}
	}
}

// appendBytes appends the row's next size bytes to dst.
func (r *largeRow) appendBytes(dst []byte, size int) ([]byte, error) {
	dst = append(dst, make([]byte, size)...)
	return dst, r.readFull(dst[len(dst)-size:])
}

// readLengthPrefix returns the length of the next string, and its encoding.
func (r *largeRow) readLengthPrefix() (length uint64, prefix []byte, err error) {
	const maxPrefixSize = 9
	for err == nil && len(prefix) < maxPrefixSize {
		prefix, err = r.appendBytes(prefix, 1)
		if length, rest := cutLength(prefix); rest != nil {
			return length, prefix, err
		}
	}
	if err == nil {
		err = record.ErrMalformedRow
	}
	return 0, nil, err
}

// decodeLargeRow is decodeRow for a row of at least maxPacketSize bytes.
func (d *decoder) decodeLargeRow(row *largeRow, builder *record.Builder) error {
	header, err := row.appendBytes(nil, getRowHeaderSize(len(d.columns)))
	if err != nil {
		return err
	}
	if header[0] != 0 {
		return record.ErrMalformedRow
	}
	d.rowNumber++
	builder.BeginRow()
	for i := range d.columns {
		if err := d.decodeLargeRowCell(row, header[1:], i, builder); err != nil {
			return err
		}
	}
	if len(row.unread) == 0 && row.hasMore { // an empty packet follows a full one
		if err := row.readNextPacket(); err != nil {
			return err
		}
	}
	if len(row.unread) > 0 {
		return record.ErrMalformedRow
	}
	return builder.EndRow()
}

func (d *decoder) decodeLargeRowCell(row *largeRow, nullBitmap []byte, index int, builder *record.Builder) (err error) {
	if isNull(nullBitmap, index) {
		builder.AddNull()
		return nil
	}
	c := &d.columns[index]
	length := uint64(c.wireSize)
	var encoded []byte
	if c.wireSize == 0 {
		length, encoded, err = row.readLengthPrefix()
		if err != nil {
			return err
		}
	}
	if err := builder.CheckCellSize(int(min(length, record.MaxRowSize+1))); err != nil {
		return err
	}
	if c.encoding == encodingBytes && c.charset == nil && c.convert == nil {
		cell := builder.AddCell(int(length))
		if err := row.readFull(cell); err != nil {
			return err
		}
		return d.validateText(c, cell)
	}
	encoded, err = row.appendBytes(encoded, int(length))
	if err != nil {
		return err
	}
	return d.decodeCells(nullBitmap, encoded, index, index+1, builder)
}
