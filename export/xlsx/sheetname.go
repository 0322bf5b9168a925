package xlsx

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/millrace/millrace/export/internal/driver"
)

const maxSheetNameLength = 31 // in UTF-16 code units

// sheetNames is the set of a workbook's sheet names, in upper case because Excel ignores case.
type sheetNames map[string]bool

// newSheetNames returns a set with the name that Excel reserves.
func newSheetNames() sheetNames { return sheetNames{"HISTORY": true} }

// tryReserve adds name to the set, and reports whether it was unused.
func (names sheetNames) tryReserve(name string) bool {
	key := strings.ToUpper(name)
	isUsed := names[key]
	names[key] = true
	return !isUsed
}

// reserveFirst returns the name of a table's first sheet: the table's name or, if that is
// in use, its qualified name or its name with a number.
func (names sheetNames) reserveFirst(table driver.TableName) string {
	if table.Name != "" {
		for _, candidate := range []string{table.Name, table.String()} {
			if name := sanitizeSheetName(candidate, ""); names.tryReserve(name) {
				return name
			}
		}
	}
	return names.reserveNumbered(table.Name)
}

// reserveNumbered returns the first unused of "base (2)", "base (3)" and so on or, if base
// is empty, of Sheet1, Sheet2 and so on.
func (names sheetNames) reserveNumbered(base string) string {
	for number := 1; ; number++ {
		name := "Sheet" + strconv.Itoa(number)
		if base != "" {
			name = sanitizeSheetName(base, " ("+strconv.Itoa(number+1)+")")
		}
		if names.tryReserve(name) {
			return name
		}
	}
}

// sanitizeSheetName replaces the characters that Excel forbids, and truncates base so that suffix fits.
func sanitizeSheetName(base, suffix string) string {
	var name []rune
	length := len(suffix)
	for _, r := range base {
		if strings.ContainsRune(`[]:*?/\`+"\ufffe\uffff", r) || unicode.IsControl(r) {
			r = '_'
		}
		length += utf16.RuneLen(r)
		if length > maxSheetNameLength {
			break
		}
		name = append(name, r)
	}
	for _, i := range []int{0, len(name) - 1} {
		if name[i] == '\'' {
			name[i] = '_'
		}
	}
	// A reader would decode text such as _x0041_, and an attribute cannot be split into runs.
	text := []byte(string(name))
	for end := findRunEnd(text); end < len(text); end = findRunEnd(text) {
		text[end-1] = '-'
	}
	return string(text) + suffix
}
