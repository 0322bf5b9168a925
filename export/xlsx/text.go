package xlsx

import (
	"encoding/binary"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const hexDigits = "0123456789ABCDEF"

const invalidUTF8Reason = "it is not valid UTF-8"

// describeInvalidText returns the reason why appendTextCell rejects text, or "" if it does not.
func describeInvalidText(text []byte) string {
	switch {
	case isTooLong(text):
		return "an Excel cell holds at most 32,767 characters"
	case !utf8.Valid(text):
		return invalidUTF8Reason
	}
	return ""
}

// selectTextStyle keeps text that starts like a formula from becoming one when it is edited.
func selectTextStyle(text []byte) style {
	if len(text) > 0 && strings.IndexByte("=+-@", text[0]) >= 0 {
		return quotePrefixStyle
	}
	return generalStyle
}

// appendTextCell appends an inline string, which is never evaluated and needs no shared
// string table in memory. It returns nil for text that is too long or is not valid UTF-8.
func appendTextCell(dst, text []byte, s style) []byte {
	if isTooLong(text) {
		return nil
	}
	dst = append(s.appendAttribute(append(dst, "<c"...)), ` t="inlineStr"><is>`...)
	if isPlainASCII(text) {
		return append(append(append(dst, "<t>"...), text...), "</t></is></c>"...)
	}
	if !utf8.Valid(text) {
		return nil
	}
	end := findRunEnd(text)
	if end == len(text) {
		return append(appendTextElement(dst, text), "</is></c>"...)
	}
	for ; len(text) > 0; end = findRunEnd(text) {
		dst = append(appendTextElement(append(dst, "<r>"...), text[:end]), "</r>"...)
		text = text[end:]
	}
	return append(dst, "</is></c>"...)
}

func isTooLong(text []byte) bool {
	return len(text) > maxTextLength && (len(text) > 3*maxTextLength || countUTF16Units(text) > maxTextLength)
}

func countUTF16Units(text []byte) (n int) {
	for _, r := range string(text) {
		n += utf16.RuneLen(r)
	}
	return n
}

// isPlainASCII reports whether text is ASCII that needs no escapes. False negatives are possible.
func isPlainASCII(text []byte) bool {
	if len(text) < 8 {
		for _, c := range text {
			if c == ' ' || markSpecialBytes(uint64(c))&0x80 != 0 {
				return false
			}
		}
		return true
	}
	marks := markSpecialBytes(binary.LittleEndian.Uint64(text[len(text)-8:]))
	for rest := text; len(rest) > 8; rest = rest[8:] {
		marks |= markSpecialBytes(binary.LittleEndian.Uint64(rest))
	}
	return marks == 0 && text[0] != ' ' && text[len(text)-1] != ' '
}

// markSpecialBytes is not 0 if w has a control character, one of &<>_ or a byte that is not ASCII.
func markSpecialBytes(w uint64) uint64 {
	const lowBits = 0x0101010101010101
	matches := (w ^ '&'*lowBits - lowBits) | (w ^ '_'*lowBits - lowBits) | ((w | 2*lowBits) ^ '>'*lowBits - lowBits)
	return (matches | w | (w - ' '*lowBits)) & (0x80 * lowBits)
}

// findRunEnd returns the index after the first underscore that a reader could decode as the
// start of an escape, such as _x0041_, or len(text) if there is none.
//
// The standard would escape that underscore, but many readers decode no escapes and
// would display the result. Text that is split into runs there is correct in all readers.
func findRunEnd(text []byte) int {
	for i := 0; i+3 < len(text); i++ {
		if text[i] != '_' || text[i+1]|0x20 != 'x' {
			continue
		}
		end := i + 2
		for end < min(i+6, len(text)-1) && strings.IndexByte(hexDigits+"abcdef", text[end]) >= 0 {
			end++
		}
		// The closing underscore may also be the start of a real escape.
		if _, size := decodeNonXMLRune(text[end:]); end > i+2 && (text[end] == '_' || size > 0) {
			return i + 1
		}
	}
	return len(text)
}

// decodeNonXMLRune returns text's first character if XML cannot represent it, and otherwise a size of 0.
func decodeNonXMLRune(text []byte) (r uint16, size int) {
	switch c := text[0]; {
	case c < ' ' && c != '\t' && c != '\n' && c != '\r':
		return uint16(c), 1
	case c == 0xef && len(text) >= 3 && text[1] == 0xbf && text[2] >= 0xbe:
		return 0xfffe | uint16(text[2]&1), 3
	}
	return 0, 0
}

// appendTextElement appends valid UTF-8 as a t element.
func appendTextElement(dst, text []byte) []byte {
	dst = append(dst, `<t xml:space="preserve">`...)
	start := 0
	for i, c := range text {
		if c > '>' && c != 0xef || c >= ' ' && c < '<' && c != '&' {
			continue
		}
		dst, start = append(dst, text[start:i]...), i+1
		switch r, size := decodeNonXMLRune(text[i:]); {
		case size > 0:
			dst = append(dst, '_', 'x', hexDigits[r>>12], hexDigits[r>>8&15], hexDigits[r>>4&15], hexDigits[r&15], '_')
			start = i + size
		case c == '&':
			dst = append(dst, "&amp;"...)
		case c == '<':
			dst = append(dst, "&lt;"...)
		case c == '>':
			dst = append(dst, "&gt;"...)
		case c == '\r': // an XML parser would normalize it to a line feed
			dst = append(dst, "&#13;"...)
		default:
			dst = append(dst, c)
		}
	}
	return append(append(dst, text[start:]...), "</t>"...)
}
