package postgres

import (
	"bytes"
	"encoding/binary"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/record"
)

// collector is a queue that keeps the rows' bytes.
type collector struct {
	driver.Queue
	data       []byte
	isComplete bool
}

func (c *collector) Send(_ int, b record.Batch) error {
	defer b.Buffer.Release()
	for rest := b.Data; len(rest) > 0; b.RowCount-- {
		_, rest = record.CutRow(rest)
	}
	c.data = append(c.data, b.Data...)
	if b.RowCount != 0 {
		panic("a batch miscounts its rows")
	}
	return nil
}

// FuzzReceiver checks that any stream gives whole rows or an error, however it is divided into reads.
func FuzzReceiver(f *testing.F) {
	var seed []byte
	row := &pgproto3.DataRow{Values: [][]byte{[]byte("a"), nil}}
	for _, m := range []pgproto3.BackendMessage{
		&pgproto3.BindComplete{}, row, &pgproto3.NoticeResponse{Message: "n"}, row,
		&pgproto3.ReadyForQuery{TxStatus: 'T'},
	} {
		seed, _ = m.Encode(seed)
	}
	f.Add(seed)
	f.Add([]byte("D\x00\x00\x00\x04Z\x00\x00\x00\x05T"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		for rest := stream; len(rest) >= 5; {
			size := 1 + int(binary.BigEndian.Uint32(rest[1:]))
			if size > 4<<20 && size <= maxMessageSize {
				return // Allocating such a message would take most of the fuzzer's time.
			}
			rest = rest[min(size, len(rest)):]
		}
		var whole, byBytes collector
		for c, input := range map[*collector]io.Reader{
			&whole: bytes.NewReader(stream), &byBytes: iotest.OneByteReader(bytes.NewReader(stream)),
		} {
			r := newReceiver(input, func(string) {}, func() {})
			c.isComplete = r.receiveScan(0, "", c, nil) == nil
			r.release()
		}
		if whole.isComplete != byBytes.isComplete || !bytes.Equal(whole.data, byBytes.data) {
			t.Errorf("%q at once, %q by bytes", whole.data, byBytes.data)
		}
	})
}

func FuzzToken(f *testing.F) {
	seed, _ := (&token{Version: tokenVersion, Snapshot: "0-1", Tables: []tokenTable{{OID: 1}}}).encodeText()
	f.Add(seed)
	f.Fuzz(func(t *testing.T, text string) {
		if parsed, err := parseToken(text); err == nil && strings.ContainsAny(parsed.Snapshot, `'\`) {
			t.Errorf("accepted %q", parsed.Snapshot)
		}
	})
}
