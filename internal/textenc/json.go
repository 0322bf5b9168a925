package textenc

import (
	"math/bits"
	"unicode/utf8"
)

var jsonSpecialBytes = NewByteSet('"', '\\', ' ')

// AppendJSONString appends text as a JSON string with only the escapes that the
// grammar requires. It does not validate UTF-8.
func AppendJSONString(dst, text []byte) []byte {
	dst = append(dst, '"')
	for {
		dst, text = jsonSpecialBytes.CopyUntil(dst, text)
		if len(text) == 0 {
			return append(dst, '"')
		}
		dst, text = appendJSONEscape(dst, text[0]), text[1:]
	}
}

// AppendHTMLSafeJSONString appends text as encoding/json does: it also escapes
// <, >, &, U+2028 and U+2029, and replaces each invalid UTF-8 byte with U+FFFD.
//
// It cannot use a ByteSet, whose vector loop reads spare capacity that a string lacks.
func AppendHTMLSafeJSONString(dst []byte, text string) []byte {
	dst = append(dst, '"')
	start := 0 // text[:start] is already in dst
	for i := 0; ; {
		i = findHTMLUnsafeByte(text, i)
		if i == len(text) {
			return append(append(dst, text[start:]...), '"')
		}
		if c := text[i]; c < utf8.RuneSelf {
			dst = appendJSONEscape(append(dst, text[start:i]...), c)
			i++
			start = i
		}
		for i < len(text) && text[i] >= utf8.RuneSelf {
			r, size := utf8.DecodeRuneInString(text[i:])
			switch {
			case size == 1:
				dst = utf8.AppendRune(append(dst, text[start:i]...), utf8.RuneError)
				start = i + size
			case r == '\u2028' || r == '\u2029':
				dst = append(append(dst, text[start:i]...), '\\', 'u', '2', '0', '2', hexDigits[r&15])
				start = i + size
			}
			i += size
		}
	}
}

const hexDigits = "0123456789abcdef"

// shortEscapes maps a byte to the character that follows the backslash, or to zero.
var shortEscapes = [256]byte{'"': '"', '\\': '\\', '\b': 'b', '\t': 't', '\n': 'n', '\f': 'f', '\r': 'r'}

// appendJSONEscape appends the escape sequence for the ASCII byte c.
func appendJSONEscape(dst []byte, c byte) []byte {
	if short := shortEscapes[c]; short != 0 {
		return append(dst, '\\', short)
	}
	return append(dst, '\\', 'u', '0', '0', hexDigits[c>>4], hexDigits[c&15])
}

// findHTMLUnsafeByte returns the index of the first byte at or after start that
// markHTMLUnsafeBytes selects, or len(text). The last load overlaps earlier bytes.
func findHTMLUnsafeByte(text string, start int) int {
	i := start
	for ; i+8 <= len(text); i += 8 {
		if marks := markHTMLUnsafeBytes(loadWord(text[i:])); marks != 0 {
			return i + bits.TrailingZeros64(marks)/8
		}
	}
	// The zero bytes that pad tail are marked, so the result is at most len(text).
	var tail uint64
	if len(text) >= 8 {
		tail = loadWord(text[len(text)-8:]) >> (8 * uint(i+8-len(text)))
	} else {
		for j := len(text) - 1; j >= i; j-- {
			tail = tail<<8 | uint64(text[j])
		}
	}
	return i + bits.TrailingZeros64(markHTMLUnsafeBytes(tail))/8
}

// markHTMLUnsafeBytes sets the high bit of the first byte of word that is a control
// character, not ASCII, or one of "&<>\. Later bytes may be false positives.
func markHTMLUnsafeBytes(word uint64) uint64 {
	quoteOrAmpersand := (word | 4*lowBits) ^ '&'*lowBits
	angleBracket := (word | 2*lowBits) ^ '>'*lowBits
	backslash := word ^ '\\'*lowBits
	matches := (quoteOrAmpersand - lowBits) | (angleBracket - lowBits) | (backslash - lowBits)
	return (matches | (word - ' '*lowBits) | word) & highBits
}

// loadWord returns the first eight bytes of s in little-endian order. It compiles to one load.
func loadWord(s string) uint64 {
	_ = s[7]
	return uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
		uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
}
