package mysql

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/millrace/millrace/export/internal/record"
)

// The session receives text in each column's own character set, because the
// server's conversion of a result writes "?" for an undefined byte, without a
// warning. The mapping still comes from the server, whose tables differ from others'.

// A charset converts text of one character set to UTF-8.
type charset struct {
	name string
	// decodeRune returns the first character of text and its length, which is 0 if it is undefined.
	decodeRune func(text []byte) (rune, int)
	// isASCIICompatible means that text of bytes below 0x80 needs no conversion.
	isASCIICompatible bool
}

// convertText returns text in UTF-8, either text itself or in scratch. It reports
// false if text has a sequence that the character set does not define.
func (c *charset) convertText(scratch *[]byte, text []byte) ([]byte, bool) {
	if len(text) == 0 || c.isASCIICompatible && isASCII(text) {
		return text, true
	}
	converted := (*scratch)[:0]
	for len(text) > 0 {
		if text[0] < utf8.RuneSelf && c.isASCIICompatible {
			converted, text = append(converted, text[0]), text[1:]
			continue
		}
		r, size := c.decodeRune(text)
		if size == 0 {
			return nil, false
		}
		converted, text = utf8.AppendRune(converted, r), text[size:]
	}
	*scratch = converted
	return converted, true
}

func isASCII(text []byte) bool {
	var bits uint64
	for ; len(text) >= 8; text = text[8:] {
		bits |= binary.LittleEndian.Uint64(text)
	}
	for _, b := range text {
		bits |= uint64(b)
	}
	return bits&0x8080808080808080 == 0
}

// commonUTF8Collations save most exports a catalog query. Their IDs are the same on every server.
var commonUTF8Collations = []uint16{33, 45, 46, 83, 224, 255}

// A charsetCache has the character sets that a session has loaded.
type charsetCache struct {
	names  map[uint16]string // by collation ID; nil until loaded
	byName map[string]*charset
}

// findCharset returns the converter for a column's collation, which is nil for UTF-8.
// It reports false if loadCharsets has not seen that character set.
func (cs *charsetCache) findCharset(collation uint16) (*charset, bool) {
	name := cs.names[collation]
	if slices.Contains(commonUTF8Collations, collation) || strings.HasPrefix(name, "utf8") {
		return nil, true
	}
	c, ok := cs.byName[name]
	return c, ok
}

// isCharacterField reports whether f's values are text in the character set of its collation.
func isCharacterField(f field) bool {
	return getWireType(f, columnOrigin{}).kind == record.Text && f.columnType != proto.MYSQL_TYPE_NULL
}

// loadCharsets loads the character sets of a statement's columns, which is impossible while it runs.
func (s *session) loadCharsets(prepared *statement) error {
	// With parameters, a column's collation can change when the statement runs.
	if prepared.paramCount > 0 {
		if err := s.loadCollations(); err != nil {
			return err
		}
	}
	for _, f := range prepared.fields {
		if !isCharacterField(f) || slices.Contains(commonUTF8Collations, f.collationID) {
			continue
		}
		if err := s.loadCollations(); err != nil {
			return err
		}
		if _, ok := s.charsets.findCharset(f.collationID); ok {
			continue
		}
		name, ok := s.charsets.names[f.collationID]
		if !ok {
			return fmt.Errorf("column %q has collation ID %d, which the server does not list", f.name, f.collationID)
		}
		c, err := s.loadCharset(name)
		if err != nil {
			return err
		}
		s.charsets.byName[name] = c
	}
	return nil
}

func (s *session) loadCollations() error {
	if s.charsets.names != nil {
		return nil
	}
	const query = "SELECT ID, CHARACTER_SET_NAME FROM information_schema."
	rows, err := s.primary.queryRows(query + "COLLATIONS")
	// From MariaDB 10.10, a collation that serves several character sets has its IDs in another table.
	if err == nil && slices.ContainsFunc(rows, func(row textRow) bool { return row.getValue(0) == "" }) {
		rows, err = s.primary.queryRows(query + "COLLATION_CHARACTER_SET_APPLICABILITY")
	}
	s.charsets = charsetCache{names: make(map[uint16]string, len(rows)), byName: map[string]*charset{}}
	for _, row := range rows {
		if id, err := strconv.ParseUint(row.getValue(0), 10, 16); err == nil {
			s.charsets.names[uint16(id)] = row.getValue(1)
		}
	}
	return err
}

// A byteRange is the values that one byte of a sequence can have.
type byteRange struct{ first, last int }

var (
	singleBytes = []byteRange{{0x00, 0xff}}
	doubleBytes = []byteRange{{0x81, 0xfe}, {0x40, 0xfe}}
	// longSequences has the byte ranges of the characters longer than one byte, by character set.
	longSequences = map[string][][]byteRange{
		"big5": {doubleBytes}, "cp932": {doubleBytes}, "euckr": {doubleBytes}, "gb2312": {doubleBytes},
		"gbk": {doubleBytes}, "sjis": {doubleBytes},
		"ujis":    {doubleBytes, {{0x8f, 0x8f}, {0xa1, 0xfe}, {0xa1, 0xfe}}},
		"eucjpms": {doubleBytes, {{0x8f, 0x8f}, {0xa1, 0xfe}, {0xa1, 0xfe}}},
		"gb18030": {doubleBytes, {{0x81, 0x84}, {0x30, 0x39}, {0x81, 0xfe}, {0x30, 0x39}}},
	}
)

// loadCharset asks the server to convert every sequence that can be a character.
func (s *session) loadCharset(name string) (*charset, error) {
	switch name {
	case "ucs2", "utf16":
		return &charset{name: name, decodeRune: newUTF16Decoder(binary.BigEndian)}, nil
	case "utf16le":
		return &charset{name: name, decodeRune: newUTF16Decoder(binary.LittleEndian)}, nil
	case "utf32":
		return &charset{name: name, decodeRune: decodeUTF32}, nil
	}
	table := &codeTable{
		short:     slices.Repeat([]rune{undefined}, 1<<16),
		long:      map[uint32]rune{},
		isGB18030: name == "gb18030",
	}
	for _, byteRanges := range append([][]byteRange{singleBytes}, longSequences[name]...) {
		rows, err := s.primary.queryRows(buildConversionQuery(name, byteRanges))
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			table.addConversion(row.getValue(0), row.getValue(1))
		}
	}
	c := &charset{name: name, decodeRune: table.decodeRune, isASCIICompatible: true}
	for b := range rune(utf8.RuneSelf) {
		c.isASCIICompatible = c.isASCIICompatible && table.short[b] == b
	}
	return c, nil
}

// buildConversionQuery selects each sequence within byteRanges, and its UTF-8, both in hexadecimal.
func buildConversionQuery(charsetName string, byteRanges []byteRange) string {
	var tables, digits []string
	for i, r := range byteRanges {
		values := buildValueTable(r.last-r.first+1, func(j int) string { return fmt.Sprintf("'%02x'", r.first+j) })
		tables = append(tables, fmt.Sprintf("%s b%d", values, i))
		digits = append(digits, fmt.Sprintf("b%d.n", i))
	}
	return fmt.Sprintf(
		"SELECT CONCAT(%s), HEX(CONVERT(CONVERT(UNHEX(CONCAT(%[1]s)) USING %s) USING utf8mb4)) FROM %s",
		strings.Join(digits, ", "), quoteName(charsetName), strings.Join(tables, ", "))
}

const undefined = -1

// A codeTable has the character for each byte sequence, read as a big-endian number.
type codeTable struct {
	short     []rune // for one or two bytes
	long      map[uint32]rune
	isGB18030 bool
}

func (t *codeTable) addConversion(sequenceHex, utf8Hex string) {
	code, _ := strconv.ParseUint(sequenceHex, 16, 32)
	text, _ := hex.DecodeString(utf8Hex)
	r, size := utf8.DecodeRune(text)
	isReplacement := r == '?' && code != '?' || r == utf8.RuneError && !t.isGB18030
	switch {
	case size == 0 || size != len(text) || isReplacement:
	case code < uint64(len(t.short)):
		t.short[code] = r
	default:
		t.long[uint32(code)] = r
	}
}

func (t *codeTable) decodeRune(text []byte) (rune, int) {
	var code uint32
	for i, b := range text[:min(len(text), 4)] {
		if i > 0 && text[0] < utf8.RuneSelf {
			break
		}
		code = code<<8 | uint32(b)
		if i < 2 && t.short[code] != undefined {
			return t.short[code], i + 1
		}
		if r, ok := t.long[code]; ok {
			return r, i + 1
		}
	}
	if !t.isGB18030 || len(text) < 4 {
		return 0, 0
	}
	if text[0] >= 0x90 && text[1]-'0' <= 9 && text[2]-0x81 <= 0xfe-0x81 && text[3]-'0' <= 9 {
		// The characters from U+10000 are consecutive.
		r := 0x10000 + ((rune(text[0]-0x90)*10+rune(text[1]-'0'))*126+rune(text[2]-0x81))*10 + rune(text[3]-'0')
		if utf8.ValidRune(r) {
			return r, 4
		}
	}
	return 0, 0
}

func newUTF16Decoder(order binary.ByteOrder) func([]byte) (rune, int) {
	return func(text []byte) (rune, int) {
		if len(text) < 2 {
			return 0, 0
		}
		first := rune(order.Uint16(text))
		if !utf16.IsSurrogate(first) {
			return first, 2
		}
		if len(text) >= 4 {
			if r := utf16.DecodeRune(first, rune(order.Uint16(text[2:]))); r != utf8.RuneError {
				return r, 4
			}
		}
		return 0, 0
	}
}

func decodeUTF32(text []byte) (rune, int) {
	if len(text) < 4 || !utf8.ValidRune(rune(binary.BigEndian.Uint32(text))) {
		return 0, 0
	}
	return rune(binary.BigEndian.Uint32(text)), 4
}
