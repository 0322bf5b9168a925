package mysql

import (
	"encoding/binary"
	"encoding/json/jsontext"
	"math/bits"
	"strconv"
	"uuid"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/pgtext"
	"github.com/millrace/millrace/export/internal/record"
)

const castHint = "give the column an explicit type with CAST"

// A decoder converts the rows of the binary protocol to the batch layout.
type decoder struct {
	columns   []columnDecoder
	zone      *timeZone
	rowNumber int64 // counted from 1
	// Each of these buffers holds one cell at a time.
	scratch, converted []byte
	word               [8]byte
}

type columnDecoder struct {
	encoding wireEncoding
	// wireSize is the length of a fixed-size value in a packet, and cellSize that of a cell of its kind.
	wireSize, cellSize int
	// convert, if set, converts that cell to the planned type.
	convert pgtext.Formatter
	// charset, if set, converts the value to UTF-8 before that.
	charset *charset
	// isVerbatim means that a value's bytes or word are its cell.
	isVerbatim bool
	// validatesJSON is set for MariaDB's JSON, which the server does not guarantee to be valid.
	validatesJSON bool
	bitCount      int // of a BIT
	name          string
	kind          record.Kind
}

// A value is a cell: text, or if that is nil, the low bytes of word. At four
// words, it is the largest struct that the compiler keeps in registers.
type value struct {
	word uint64
	text []byte
}

func (s *session) newDecoder(fields []field, planned []record.Column, origins []columnOrigin) (*decoder, error) {
	if len(fields) != len(planned) {
		return nil, errColumnsChanged
	}
	d := &decoder{columns: make([]columnDecoder, len(fields)), zone: s.zone, converted: make([]byte, 0, 64)}
	for i, f := range fields {
		wire, column := getWireType(f, origins[i]), planned[i]
		isText := wire.encoding == encodingBytes && isCharacterField(f)
		validatesJSON := isText && column.Kind == record.JSON
		if validatesJSON || isWidening(wire.kind, column.Kind) {
			wire.kind = column.Kind
		}
		convert, ok := s.newConverter(wire.kind, column.Type)
		if !ok || wire.kind == record.TimestampTZ && s.zone == nil {
			return nil, newTypeChangeError(column, wire.name)
		}
		var textCharset *charset
		if isText {
			textCharset, ok = s.charsets.findCharset(f.collationID)
			if !ok {
				return nil, newTypeChangeError(column, "text in another character set")
			}
		}
		isRaw := wire.encoding == encodingBytes || wire.encoding == encodingSigned || wire.encoding == encodingUnsigned
		d.columns[i] = columnDecoder{
			encoding:      wire.encoding,
			wireSize:      wire.size,
			cellSize:      wire.kind.GetWidth(),
			convert:       convert,
			charset:       textCharset,
			isVerbatim:    isRaw && convert == nil && textCharset == nil && !validatesJSON,
			validatesJSON: validatesJSON,
			bitCount:      int(min(f.length, 64)),
			name:          column.Name,
			kind:          wire.kind,
		}
	}
	return d, nil
}

// getRowHeaderSize covers a zero byte and the NULL bitmap, whose first two bits are unused.
func getRowHeaderSize(columnCount int) int { return 1 + (columnCount+2+7)/8 }

func isNull(nullBitmap []byte, column int) bool {
	return nullBitmap[uint(column+2)/8]>>(uint(column+2)%8)&1 != 0
}

// decodeRow adds one row to builder.
func (d *decoder) decodeRow(payload []byte, builder *record.Builder) error {
	headerSize := getRowHeaderSize(len(d.columns))
	if len(payload) < headerSize || payload[0] != 0 {
		return record.ErrMalformedRow
	}
	d.rowNumber++
	builder.BeginRow()
	if err := d.decodeCells(payload[1:headerSize], payload[headerSize:], 0, len(d.columns), builder); err != nil {
		return err
	}
	return builder.EndRow()
}

// decodeCells adds the columns from start to end, whose values must be all of data.
func (d *decoder) decodeCells(nullBitmap, data []byte, start, end int, builder *record.Builder) error {
	columns := d.columns[:end]
	for i := start; i < len(columns); i++ {
		if isNull(nullBitmap, i) {
			builder.AddNull()
			continue
		}
		c := &columns[i]
		var v value
		if c.wireSize > 0 {
			if len(data) < c.wireSize {
				return record.ErrMalformedRow
			}
			v.word, data = readWord(data, c.wireSize, c.encoding == encodingSigned), data[c.wireSize:]
		} else {
			length, rest := cutLength(data)
			if rest == nil || length > uint64(len(rest)) {
				return record.ErrMalformedRow
			}
			v.text, data = rest[:length], rest[length:]
		}
		if !c.isVerbatim {
			var err error
			v, err = d.convertValue(c, v)
			if err != nil {
				return err
			}
		}
		switch {
		case v.text != nil:
			copy(builder.AddCell(len(v.text)), v.text)
		case c.cellSize == 8:
			binary.BigEndian.PutUint64(builder.AddCell(8), v.word)
		case c.cellSize == 4:
			binary.BigEndian.PutUint32(builder.AddCell(4), uint32(v.word))
		default:
			binary.BigEndian.PutUint16(builder.AddCell(2), uint16(v.word))
		}
	}
	if len(data) > 0 {
		return record.ErrMalformedRow
	}
	return nil
}

func readWord(data []byte, size int, isSigned bool) uint64 {
	var word uint64
	switch size {
	case 8:
		return binary.LittleEndian.Uint64(data)
	case 4:
		word = uint64(binary.LittleEndian.Uint32(data))
	case 2:
		word = uint64(binary.LittleEndian.Uint16(data))
	default:
		word = uint64(data[0])
	}
	if isSigned {
		shift := uint(64-8*size) & 63
		return uint64(int64(word<<shift) >> shift)
	}
	return word
}

// convertValue returns the cell of a value that is not verbatim.
func (d *decoder) convertValue(c *columnDecoder, v value) (_ value, err error) {
	switch c.encoding {
	case encodingBytes:
		v, err = d.decodeText(c, v.text)
	case encodingDate, encodingDateTime, encodingLocalTimestamp:
		v, err = d.decodeDateTime(c, v.text)
	case encodingTime:
		v, err = decodeTime(v.text)
	case encodingUnixTimestamp:
		v = d.decodeUnixTimestamp(int64(v.word))
	case encodingDecimal:
		v, err = d.decodeDecimal(c, v.text)
	case encodingUUID:
		v, err = d.decodeUUID(v.text)
	case encodingBits, encodingBitsOrDigits:
		v, err = d.decodeBits(c, v.text)
	}
	if err != nil || c.convert == nil {
		return v, err
	}
	if v.text == nil {
		binary.BigEndian.PutUint64(d.word[:], v.word)
		v.text = d.word[8-c.cellSize:]
	}
	cell := c.convert(d.converted[:0], v.text)
	if cell == nil {
		text := pgtext.GetFormatter(record.Type{Kind: c.kind})(nil, v.text)
		return v, d.newValueError(c, text, "it does not fit the type that the server declared for the column", castHint)
	}
	d.converted = cell
	return value{text: cell}, nil
}

func (d *decoder) newValueError(c *columnDecoder, text []byte, reason, hint string) error {
	err := driver.NewValueError(c.name, d.rowNumber, text, reason)
	err.Hint = hint
	return err
}

func (d *decoder) decodeText(c *columnDecoder, text []byte) (value, error) {
	if c.charset != nil {
		converted, ok := c.charset.convertText(&d.scratch, text)
		if !ok {
			return value{}, d.newValueError(c, text,
				"it has bytes that the character set "+c.charset.name+" does not define",
				"to get the bytes, export a query that selects CAST("+quoteName(c.name)+" AS BINARY)")
		}
		text = converted
	}
	return value{text: text}, d.validateText(c, text)
}

var jsonOptions = []jsontext.Options{jsontext.AllowDuplicateNames(true)}

func (d *decoder) validateText(c *columnDecoder, text []byte) error {
	if c.validatesJSON && !jsontext.Value(text).IsValid(jsonOptions...) {
		return driver.NewValueError(c.name, d.rowNumber, text, "it is not valid JSON")
	}
	return nil
}

// decodeDecimal removes the padding of ZEROFILL. It also checks the digits, since
// MySQL can send the bytes of a BIT for an expression that it declares as DECIMAL.
func (d *decoder) decodeDecimal(c *columnDecoder, text []byte) (value, error) {
	for _, b := range text {
		if b-'0' > 9 && b != '.' && b != '-' {
			return value{}, d.newValueError(c, text, "the server sent it as a DECIMAL", castHint)
		}
	}
	for len(text) > 1 && text[0] == '0' && text[1] != '.' {
		text = text[1:]
	}
	return value{text: text}, nil
}

func (d *decoder) decodeUUID(text []byte) (value, error) {
	var id uuid.UUID
	if id.UnmarshalText(text) != nil {
		return value{}, record.ErrMalformedRow
	}
	d.scratch = append(d.scratch[:0], id[:]...)
	return value{text: d.scratch}, nil
}

// decodeBits decodes a BIT. A table's column is sent as bytes. An expression is sent
// as bytes or as decimal digits, depending on the function and the query plan,
// without any indication. A value is accepted only if it is unambiguous.
func (d *decoder) decodeBits(c *columnDecoder, text []byte) (value, error) {
	var asBytes uint64
	for _, b := range text {
		asBytes = asBytes<<8 | uint64(b)
	}
	if c.encoding == encodingBits && len(text) <= 8 {
		return value{word: asBytes}, nil
	}
	canBeBytes := len(text) == (c.bitCount+7)/8 && bits.Len64(asBytes) <= c.bitCount
	asDigits, canBeDigits := parseDigits(text)
	canBeDigits = canBeDigits && bits.Len64(asDigits) <= c.bitCount
	switch {
	case canBeBytes && !canBeDigits:
		return value{word: asBytes}, nil
	case canBeDigits && !canBeBytes:
		return value{word: asDigits}, nil
	}
	return value{}, d.newValueError(c, text,
		"the server does not indicate whether a computed BIT value is bytes or digits",
		"select it with CAST(... AS UNSIGNED)")
}

// parseDigits parses a decimal integer that has no leading zero.
func parseDigits(text []byte) (uint64, bool) {
	for _, c := range text {
		if c < '0' || c > '9' { // strconv would allocate an error
			return 0, false
		}
	}
	if len(text) > 1 && text[0] == '0' {
		return 0, false
	}
	n, err := strconv.ParseUint(string(text), 10, 64)
	return n, err == nil
}
