package textformat

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/ianaindex"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/record"
	"github.com/millrace/millrace/pool"
)

const byteOrderMark = "\ufeff"

// A charset is a stateless character encoding other than UTF-8, so that groups can be
// transcoded independently. A nil *charset is UTF-8.
type charset struct {
	name     string
	encoding encoding.Encoding
	// isSingleByte means that text can be transcoded in place.
	isSingleByte bool
	// isASCIISuperset means that ASCII text is unchanged.
	isASCIISuperset bool
	// isUTF16 means that an ASCII character is a zero byte and itself, in the order of isBigEndian.
	isUTF16, isBigEndian bool
	// needsBOM is set if the name does not specify the byte order.
	needsBOM bool
}

// charsetAliases has common names that IANA does not register, without hyphens.
var charsetAliases = map[string]string{
	"utf8": "UTF-8", "ascii": "US-ASCII", "latin1": "ISO-8859-1", "latin2": "ISO-8859-2", "latin9": "ISO-8859-15",
	"utf16": "UTF-16", "utf16le": "UTF-16LE", "utf16be": "UTF-16BE",
	"sjis": "Shift_JIS", "shiftjis": "Shift_JIS", "cp932": "Shift_JIS", "cp949": "EUC-KR", "cp874": "windows-874",
}

// findCharset returns the encoding with an IANA name or a common alias.
func findCharset(input string) (*charset, error) {
	if input == "" {
		return nil, nil
	}
	name := input
	compact := strings.ReplaceAll(strings.ToLower(input), "-", "")
	if alias, ok := charsetAliases[compact]; ok {
		name = alias
	} else if strings.HasPrefix(compact, "cp125") {
		name = "windows-" + compact[len("cp"):]
	}
	c := &charset{needsBOM: name == "UTF-16"}
	if c.needsBOM {
		name = "UTF-16LE"
	}
	c.encoding, _ = ianaindex.MIME.Encoding(name) // nil for an unknown or unsupported name
	if c.encoding != nil {
		c.name, _ = ianaindex.MIME.Name(c.encoding)
	}
	switch c.name {
	case "UTF-8":
		return nil, nil
	case "", "ISO-2022-JP", "HZ-GB-2312", "UTF-16": // the named ones are stateful
		return nil, driver.NewUsageError("CSV.Encoding", "CSV.Encoding %q is not a supported encoding", input).
			WithHint("use an IANA name, such as windows-1252, ISO-8859-1, US-ASCII, Shift_JIS or UTF-16")
	}
	_, isCharmap := c.encoding.(*charmap.Charmap)
	c.isSingleByte = isCharmap || c.name == "US-ASCII"
	c.isUTF16, c.isBigEndian = strings.HasPrefix(c.name, "UTF-16"), c.name == "UTF-16BE"
	sample, _ := c.encoding.NewEncoder().String("A")
	c.isASCIISuperset = sample == "A"
	return c, nil
}

// hasBOM reports whether the encoding can represent a byte order mark.
func (c *charset) hasBOM() bool { return c == nil || c.isUTF16 || c.name == "GB18030" }

// encodeText transcodes text that does not come from a cell. It returns a usage error,
// which names subject, if the encoding lacks a character.
func (c *charset) encodeText(text []byte, option, subject string) ([]byte, error) {
	if c == nil {
		return text, nil
	}
	output, rest := c.newTranscoder().appendText(nil, text)
	if len(rest) > 0 {
		return nil, driver.NewUsageError(option, "cannot write %s: %s", subject, c.describeFailure(rest))
	}
	return output, nil
}

// describeFailure explains why the first character of text was not transcoded.
func (c *charset) describeFailure(text []byte) string {
	r, size := utf8.DecodeRune(text)
	if r == utf8.RuneError && size == 1 {
		return "it is not valid UTF-8, so it cannot be converted to " + c.name
	}
	return fmt.Sprintf("%s has no character %#U", c.name, r)
}

// A transcoder converts UTF-8 to a charset. It is not safe for concurrent use.
type transcoder struct {
	*charset
	encoder *encoding.Encoder
	decoder *encoding.Decoder
	// cache is direct-mapped by code point, and is allocated on first use.
	cache                    *[4096]encodedRune
	input, output, roundTrip [utf8.UTFMax]byte
}

type encodedRune struct {
	codePoint rune
	length    uint8 // 0 if the entry is unused
	bytes     [4]byte
}

func (c *charset) newTranscoder() *transcoder {
	if c == nil {
		return nil
	}
	return &transcoder{charset: c, encoder: c.encoding.NewEncoder(), decoder: c.encoding.NewDecoder()}
}

// encodeRune returns a borrowed encoding of r, or nil if there is none that decodes to r.
func (t *transcoder) encodeRune(r rune) []byte {
	if t.cache == nil {
		t.cache = new([4096]encodedRune)
	}
	entry := &t.cache[uint32(r)%uint32(len(t.cache))]
	if entry.codePoint != r || entry.length == 0 {
		input := utf8.AppendRune(t.input[:0], r)
		length, _, err := t.encoder.Transform(t.output[:], input, true)
		if err != nil {
			return nil
		}
		decodedLength, _, err := t.decoder.Transform(t.roundTrip[:], t.output[:length], true)
		if err != nil || !bytes.Equal(t.roundTrip[:decodedLength], input) {
			return nil
		}
		*entry = encodedRune{codePoint: r, length: uint8(length), bytes: t.output}
	}
	return entry.bytes[:entry.length]
}

// appendText appends text up to its first character that cannot be encoded, and returns the
// remaining text. For a single-byte charset, dst may be text[:0].
func (t *transcoder) appendText(dst, text []byte) (_, rest []byte) {
	for len(text) > 0 {
		if text[0] < utf8.RuneSelf && (t.isASCIISuperset || t.isUTF16) {
			length := countASCIIPrefix(text)
			dst, text = t.appendASCII(dst, text[:length]), text[length:]
			continue
		}
		r, size := utf8.DecodeRune(text)
		encoded := t.encodeRune(r)
		if encoded == nil || r == utf8.RuneError && size == 1 {
			break
		}
		dst, text = append(dst, encoded...), text[size:]
	}
	return dst, text
}

func (t *transcoder) appendASCII(dst, text []byte) []byte {
	if !t.isUTF16 {
		return append(dst, text...)
	}
	shift := 0
	if t.isBigEndian {
		shift = 8
	}
	widenBytes := func(word uint64) uint64 {
		word = (word | word<<16) & 0x0000ffff0000ffff
		return (word | word<<8) & 0x00ff00ff00ff00ff << (shift & 8)
	}
	start := len(dst)
	dst = slices.Grow(dst, 2*len(text))[:start+2*(len(text)&^7)]
	for output := dst[start:]; len(text) >= 8 && len(output) >= 16; text, output = text[8:], output[16:] {
		word := binary.LittleEndian.Uint64(text)
		binary.LittleEndian.PutUint64(output, widenBytes(word&0xffffffff))
		binary.LittleEndian.PutUint64(output[8:], widenBytes(word>>32))
	}
	for _, c := range text {
		dst = binary.LittleEndian.AppendUint16(dst, uint16(c)<<shift)
	}
	return dst
}

func countASCIIPrefix(text []byte) int {
	const highBits = 0x8080808080808080
	order, rest := binary.LittleEndian, text
	for ; len(rest) >= 32; rest = rest[32:] {
		block := (*[32]byte)(rest)
		union := order.Uint64(block[:]) | order.Uint64(block[8:]) | order.Uint64(block[16:]) | order.Uint64(block[24:])
		if union&highBits != 0 {
			break
		}
	}
	for ; len(rest) >= 8; rest = rest[8:] {
		if marks := order.Uint64(rest) & highBits; marks != 0 {
			return len(text) - len(rest) + bits.TrailingZeros64(marks)/8
		}
	}
	for len(rest) > 0 && rest[0] < utf8.RuneSelf {
		rest = rest[1:]
	}
	return len(text) - len(rest)
}

// transcodeGroup converts the text of group. It takes ownership of text, and returns a
// buffer that the caller must release even if there is an error.
func (e *encoder) transcodeGroup(text *pool.Buffer, group *record.Group) (*pool.Buffer, error) {
	t, input := e.transcoder, text.Bytes()
	start := 0
	if t.isASCIISuperset {
		start = countASCIIPrefix(input)
	}
	var output, rest []byte
	if t.isSingleByte || start == len(input) {
		output, rest = t.appendText(input[:start], input[start:])
		text.Truncate(len(output))
	} else {
		defer text.Release()
		text = pool.Get(2 * len(input))
		output, rest = t.appendText(text.AvailableBuffer(), input)
		_, _ = text.Write(output)
	}
	if len(rest) == 0 {
		return text, nil
	}
	// The options were validated, so the character is in a cell.
	columns := e.encoding.columns
	err := visitCells(group, len(columns), func(column int, rowNumber int64, cell []byte) error {
		return t.checkCell(columns[column], rowNumber, cell)
	})
	if err == nil {
		err = record.ErrMalformedRow
	}
	return text, err
}

func (t *transcoder) checkCell(column record.Column, rowNumber int64, cell []byte) error {
	text := getPlainText(column.Type, cell)
	_, rest := t.appendText(nil, text)
	if len(rest) == 0 {
		return nil
	}
	err := driver.NewValueError(column.Name, rowNumber, text, t.describeFailure(rest))
	err.Hint = "choose another CSV.Encoding, or export a query that replaces the character"
	return err
}
