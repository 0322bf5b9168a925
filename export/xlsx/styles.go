package xlsx

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/millrace/millrace/internal/textenc"
)

// A style is an index in the style sheet's list of cell formats. The indexes are constant,
// because rows are encoded before their workbook is known.
type style uint16

// The style that follows each one with a time of day also displays milliseconds.
const (
	generalStyle     style = iota
	quotePrefixStyle       // text that remains text when edited, as if typed after an apostrophe
	leftHeaderStyle
	centerHeaderStyle
	rightHeaderStyle
	booleanStyle
	generalNumberStyle
	dateStyle
	timeStyle
	_
	timestampStyle
	_
	sessionZoneStyle
	_
	// integerStyle + n has n decimals, up to maxDigits.
	integerStyle
	// firstOffsetStyle + 2×n is a timestamp with the offset that has the index n in an offsetSet.
	firstOffsetStyle = integerStyle + maxDigits + 1
)

func (s style) appendAttribute(dst []byte) []byte {
	if s == generalStyle {
		return dst
	}
	return append(textenc.AppendUint(append(dst, ` s="`...), uint64(s)), '"')
}

const offsetStep = 15 * 60

// An offsetSet is a set of multiples of offsetStep seconds, indexed in the order 0, -1, 1, -2, 2.
type offsetSet [2*16*3600/offsetStep + 1]bool

// addOffset adds an offset in seconds and returns its style, or false if it has none.
func (set *offsetSet) addOffset(offset int) (style, bool) {
	index := 2 * offset / offsetStep
	if offset < 0 {
		index = -index - 1
	}
	if offset%offsetStep != 0 || index >= len(set) {
		return 0, false
	}
	set[index] = true
	return firstOffsetStyle + style(2*index), true
}

func (set *offsetSet) addAll(other *offsetSet) {
	for i, isMember := range other {
		set[i] = set[i] || isMember
	}
}

func (set *offsetSet) countMembers() (count int) {
	for _, isMember := range set {
		if isMember {
			count++
		}
	}
	return count
}

func formatOffset(offset int) string {
	sign := '+'
	if offset == 0 {
		return "UTC"
	} else if offset < 0 {
		sign, offset = '-', -offset
	}
	return fmt.Sprintf("%c%02d:%02d", sign, offset/3600, offset/60%60)
}

// listNumberFormats returns the format code of each style from booleanStyle on, or "" for General.
func listNumberFormats(zoneName string, offsets *offsetSet) []string {
	const timestamp = "yyyy-mm-dd hh:mm:ss"
	// Without a format, LibreOffice displays a boolean as 0 or 1.
	const boolean = "&quot;TRUE&quot;;&quot;TRUE&quot;;&quot;FALSE&quot;"
	codes := []string{boolean, "", "yyyy-mm-dd", "hh:mm:ss", "hh:mm:ss.000", timestamp, timestamp + ".000"}
	addZone := func(label string) {
		label = " &quot;" + label + "&quot;"
		codes = append(codes, timestamp+label, timestamp+".000"+label)
	}
	addZone(cmp.Or(zoneName, "UTC"))
	// Integers are often identifiers or years, and so have no thousands separator.
	codes = append(codes, "0")
	for scale := 1; scale <= maxDigits; scale++ {
		codes = append(codes, "#,##0."+strings.Repeat("0", scale))
	}
	usedLength := len(codes)
	for index, isMember := range offsets {
		if !isMember {
			codes = append(codes, "", "")
			continue
		}
		steps := index / 2
		if index%2 == 1 {
			steps = -steps - 1
		}
		addZone(formatOffset(steps * offsetStep))
		usedLength = len(codes)
	}
	return codes[:usedLength]
}

func renderStyleSheet(zoneName string, offsets *offsetSet) string {
	const (
		plain        = `fontId="0" fillId="0" borderId="0"`
		font         = `<sz val="11"/><name val="Calibri"/></font>`
		firstCustom  = 164 // lower IDs are built-in number formats
		centered     = `horizontal="center"`
		rightAligned = `horizontal="right"`
	)
	var numberFormats, cellFormats strings.Builder
	cellFormats.WriteString(`<xf numFmtId="0" ` + plain + ` xfId="0"/>`)
	cellFormats.WriteString(`<xf numFmtId="0" ` + plain + ` xfId="0" quotePrefix="1"/>`)
	for _, alignment := range []string{`horizontal="left"`, centered, rightAligned} {
		fmt.Fprintf(&cellFormats, `<xf numFmtId="0" fontId="1" fillId="2" borderId="0" xfId="0" applyFont="1" `+
			`applyFill="1" applyAlignment="1"><alignment %s vertical="top"/></xf>`, alignment)
	}
	codes, customCount := listNumberFormats(zoneName, offsets), 0
	for i, code := range codes {
		id, alignment := 0, rightAligned
		if i == 0 {
			alignment = centered
		}
		if code != "" {
			id = firstCustom + customCount
			customCount++
			fmt.Fprintf(&numberFormats, `<numFmt numFmtId="%d" formatCode="%s"/>`, id, code)
		}
		fmt.Fprintf(&cellFormats, `<xf numFmtId="%d" `+plain+` xfId="0" applyNumberFormat="1" applyAlignment="1">`+
			`<alignment %s/></xf>`, id, alignment)
	}
	return fmt.Sprintf(xmlDeclaration+`<styleSheet `+mainNamespace+`><numFmts count="%d">%s</numFmts>`+
		`<fonts count="2"><font>`+font+`<font><b/>`+font+`</fonts>`+
		`<fills count="3"><fill><patternFill patternType="none"/></fill>`+
		`<fill><patternFill patternType="gray125"/></fill>`+
		`<fill><patternFill patternType="solid"><fgColor rgb="FFE7ECF2"/></patternFill></fill></fills>`+
		`<borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders>`+
		`<cellStyleXfs count="1"><xf numFmtId="0" `+plain+`/></cellStyleXfs><cellXfs count="%d">%s</cellXfs>`+
		`<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>`,
		customCount, numberFormats.String(), int(booleanStyle)+len(codes), cellFormats.String())
}
