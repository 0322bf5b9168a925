package mysql

import (
	"bytes"
	"math"
	"runtime/debug"
	"slices"
	"testing"
	"testing/iotest"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/pgtext"
	"github.com/millrace/millrace/export/internal/record"
)

// buildRows passes the batches that build produces to inspect.
func buildRows(columnCount int, inspect func(record.Batch), build func(*record.Builder) error) error {
	builder := record.NewBuilder(columnCount, func(batch record.Batch) error {
		defer batch.Buffer.Release()
		inspect(batch)
		return nil
	})
	defer builder.Release()
	if err := build(builder); err != nil {
		return err
	}
	return builder.Flush()
}

// newTestDecoder takes two bytes for each column: its type, and bits that select a variant.
func newTestDecoder(t testing.TB, types []byte) (*decoder, []record.Column) {
	const hour = 3600 * microsPerSecond
	s := &session{
		request: &driver.Request{Requirements: driver.Requirements{NestsJSON: true}},
		zone:    &timeZone{periods: []zonePeriod{{math.MinInt64 / 2, 2 * hour}, {0, hour}, {24 * hour, -hour / 2}}},
	}
	var fields []field
	var origins []columnOrigin
	var planned []record.Column
	for ; len(types) >= 2; types = types[2:] {
		hasBit := func(bit int) bool { return types[1]>>bit&1 != 0 }
		f := field{
			columnType:  types[0],
			flags:       uint16(types[1]) & (proto.UNSIGNED_FLAG | proto.ZEROFILL_FLAG | proto.BINARY_FLAG),
			length:      16,
			collationID: commonUTF8Collations[0],
			isJSONText:  hasBit(6),
		}
		origin := columnOrigin{isStored: hasBit(0), isUnixTime: hasBit(1)}
		if hasBit(3) {
			origin.declaredType = "uuid"
		}
		s.request.TimeZone = ""
		if hasBit(4) {
			s.request.TimeZone = "named"
		}
		fields, origins = append(fields, f), append(origins, origin)
		planned = append(planned, s.planColumn(f, origin, hasBit(2)))
	}
	d, err := s.newDecoder(fields, planned, origins)
	if err != nil {
		t.Fatal(err)
	}
	return d, planned
}

const (
	sampleTypes = "\x08\x00" + "\x01\x04" + "\x05\x00" + "\xf6\x40" + "\xfd\x00" + "\x0c\x00" +
		"\x07\x10" + "\x0b\x00" + "\x0a\x00" + "\x10\x00" + "\x03\x00"
	sampleRow = "\x00\x00\x10" + "\x01\x02\x03\x04\x05\x06\x07\x08" + "\xff" +
		"\x00\x00\x00\x00\x00\x00\xf8\x3f" + "\x0401.5" + "\x02hi" +
		"\x0b\xe8\x07\x02\x1d\x01\x02\x03\x04\x00\x00\x00" + "\x04\xe8\x07\x01\x01" +
		"\x08\x01\x01\x00\x00\x00\x02\x03\x04" + "\x00" + "\x03123"
)

// FuzzDecode checks that any payload yields an error or a row with the layout of its
// columns, and that the decoder of large rows agrees.
func FuzzDecode(f *testing.F) {
	f.Add([]byte(sampleTypes), []byte(sampleRow))
	f.Add([]byte("\xfe\x08\x08\x12"),
		[]byte("\x00\x00\x24123e4567-e89b-12d3-a456-426614174000\x00\x00\x00\x00\x00\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, types, payload []byte) {
		d, columns := newTestDecoder(t, types[:min(len(types), 200)])
		var row, largeRowData []byte
		err := buildRows(len(columns), func(batch record.Batch) { row = bytes.Clone(batch.Data) },
			func(builder *record.Builder) error { return d.decodeRow(payload, builder) })
		if err != nil {
			return
		}
		err = buildRows(len(columns), func(batch record.Batch) { largeRowData = bytes.Clone(batch.Data) },
			func(builder *record.Builder) error { return d.decodeLargeRow(&largeRow{unread: payload}, builder) })
		if !bytes.Equal(largeRowData, row) {
			t.Errorf("as a large row: %q, %v, expected %q", largeRowData, err, row)
		}
		cells, rest := record.CutRow(row)
		for _, c := range columns {
			var cell []byte
			cell, cells = record.CutCell(cells)
			if cell == nil {
				continue
			}
			isDate := c.Kind == record.Date || c.Kind == record.Timestamp || c.Kind == record.TimestampTZ
			if width := c.Kind.GetWidth(); len(cell) != width && width != 0 && !isDate {
				t.Errorf("a cell of kind %d is %q", c.Kind, cell)
			}
			pgtext.GetFormatter(c.Type)(nil, cell)
		}
		if cells == nil || len(cells)+len(rest) > 0 {
			t.Error("the row does not have one cell for each column")
		}
	})
}

// FuzzPackets checks that payloads do not depend on how the stream is divided into reads.
func FuzzPackets(f *testing.F) {
	f.Add([]byte("\x01\x00\x00\x00a\x00\x00\x00\x01\x03\x00\x00\x07\xffno\x09\x00\x00\x03short"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		whole := packetReader{source: bytes.NewReader(stream)}
		bytewise := packetReader{source: iotest.OneByteReader(bytes.NewReader(stream))}
		defer whole.release()
		defer bytewise.release()
		for offset := packetHeaderSize; ; offset += packetHeaderSize {
			expected, expectedErr := whole.readPacket()
			actual, actualErr := bytewise.readPacket()
			if (expectedErr == nil) != (actualErr == nil) || !bytes.Equal(actual, expected) {
				t.Fatalf("at %d: %q, %v, expected %q, %v", offset, actual, actualErr, expected, expectedErr)
			}
			if actualErr != nil {
				return
			}
			if !bytes.HasPrefix(stream[offset:], actual) {
				t.Fatalf("at %d: %q is not in the stream", offset, actual)
			}
			offset += len(actual)
			parseField(actual, len(stream)%2 == 0) // it must not panic
		}
	})
}

func TestDecode_NoAllocationPerRow(t *testing.T) {
	const rowCount = 50_000
	rowsByTypes := map[string]string{sampleTypes: sampleRow}
	// JSON validation uses a sync.Pool, which drops values at random under the race detector.
	build, _ := debug.ReadBuildInfo()
	if !slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		rowsByTypes["\xfc\x40"] = "\x00\x00\x09{\"a\":[1]}"
	}
	for types, row := range rowsByTypes {
		var result []byte
		for i := range rowCount {
			result = append(append(result, byte(len(row)), 0, 0, byte(i)), row...)
		}
		result = append(result, 5, 0, 0, rowCount%256, proto.EOF_HEADER, 0, 0, 0, 0)
		d, columns := newTestDecoder(t, []byte(types))
		actualRowCount := 0
		allocationCount := testing.AllocsPerRun(1, func() {
			actualRowCount = 0
			c := &connection{packets: packetReader{source: bytes.NewReader(result)}, replySequences: []byte{0}}
			defer c.packets.release()
			err := buildRows(len(columns), func(batch record.Batch) { actualRowCount += batch.RowCount },
				func(builder *record.Builder) error {
					_, err := c.decodeRows(d, builder)
					return err
				})
			if err != nil {
				t.Fatal(err)
			}
		})
		if allocationCount > rowCount/100 || actualRowCount != rowCount {
			t.Errorf("%v allocations for %d rows", allocationCount, actualRowCount)
		}
	}
}

func TestConverters(t *testing.T) {
	for _, c := range []struct {
		from, to       record.Kind
		cell, expected string // expected is empty for a value that cannot be converted exactly
	}{
		{record.Int32, record.Int16, "\xff\xff\x80\x00", "-32768"},
		{record.Int32, record.Int16, "\x00\x00\x80\x00", ""},
		{record.Int16, record.Uint64, "\xff\xff", ""},
		{record.Uint64, record.Int64, "\x80\x00\x00\x00\x00\x00\x00\x00", ""},
		{record.Decimal, record.Uint64, "18446744073709551615", "18446744073709551615"},
		{record.Decimal, record.Int64, "1.5", ""},
		{record.Int16, record.Decimal, "\x00\x07", "7"},
		{record.Float32, record.Float64, "\x3d\xcc\xcc\xcd", "0.10000000149011612"},
		{record.Float64, record.Float32, "\x3f\xf8\x00\x00\x00\x00\x00\x00", "1.5"},
		{record.Float64, record.Float32, "\x3f\xf8\x00\x00\x00\x00\x00\x01", ""},
	} {
		convert, _ := new(session).newConverter(c.from, record.Type{Kind: c.to})
		actual := pgtext.GetFormatter(record.Type{Kind: c.to})(nil, convert(nil, []byte(c.cell)))
		if string(actual) != c.expected {
			t.Errorf("%+v: actual %q", c, actual)
		}
	}
	if _, ok := new(session).newConverter(record.Text, record.Type{Kind: record.Date}); ok {
		t.Error("text was accepted as a date")
	}
}
