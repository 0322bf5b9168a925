package dataset

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/millrace/millrace/export/internal/driver"
)

// maxNameLength leaves room for the rest of a pattern in the 255 bytes that file systems allow.
const maxNameLength = 160

// EncodeTableNames returns each table's name as a path component. The results
// are distinct even on a file system that ignores case and Unicode normalization.
func EncodeTableNames(tables []driver.TableName) []string {
	names := make([]string, len(tables))
	foldedCounts := make(map[string]int, len(tables))
	for i, table := range tables {
		names[i] = escapeName(table.Name)
		if table.Schema != "" && table.Schema != "public" {
			names[i] = escapeName(table.Schema) + "." + names[i]
		}
		foldedCounts[foldName(names[i])]++
	}
	isUsed := make(map[string]bool, len(tables))
	for i, name := range names {
		folded := foldName(name)
		if len(name) <= maxNameLength && (foldedCounts[folded] == 1 || name == folded && !isUsed[name]) {
			isUsed[name] = true
			continue
		}
		names[i] = addHashSuffix(name, tables[i])
	}
	return names
}

func addHashSuffix(name string, table driver.TableName) string {
	sum := sha256.Sum256([]byte(table.Schema + "\x00" + table.Name))
	return fmt.Sprintf("%s~%x", strings.ToValidUTF8(name[:min(len(name), maxNameLength)], ""), sum[:4])
}

func foldName(name string) string { return strings.ToLower(strings.ToUpper(norm.NFC.String(name))) }

// escapeName percent-encodes each character that could be special to a file system.
func escapeName(name string) string {
	var escaped strings.Builder
	for i := 0; i < len(name); {
		r, size := utf8.DecodeRuneInString(name[i:])
		isInterior := i > 0 && i+size < len(name)
		isSafe := r == '_' || unicode.In(r, unicode.L, unicode.N, unicode.M) ||
			r == '-' && i > 0 || r == ' ' && isInterior
		if isSafe && (i > 0 || !isDeviceName(name)) {
			escaped.WriteRune(r)
		} else {
			for _, c := range []byte(name[i : i+size]) {
				fmt.Fprintf(&escaped, "%%%02X", c)
			}
		}
		i += size
	}
	return escaped.String()
}

// isDeviceName reports whether Windows treats name, with any extension, as a device.
func isDeviceName(name string) bool {
	name = strings.ToUpper(name)
	if len(name) == 4 && '0' <= name[3] && name[3] <= '9' {
		return name[:3] == "COM" || name[:3] == "LPT"
	}
	return name == "CON" || name == "PRN" || name == "AUX" || name == "NUL"
}

// AssignDirectories returns the directory of each table of a sync. A table keeps
// its committed one, since an encoded name depends on which other tables exist.
func AssignDirectories(tables []driver.TableName, committed map[driver.TableName]*SyncTable) []string {
	isUsed := make(map[string]bool, len(committed))
	for _, table := range committed {
		isUsed[foldName(table.Directory)] = true
	}
	directories := EncodeTableNames(tables)
	for i, table := range tables {
		directories[i] = cmp.Or(directories[i], "query")
		if previous := committed[ToRecordedName(table)]; previous != nil {
			directories[i] = previous.Directory
		} else if isUsed[foldName(directories[i])] {
			directories[i] = addHashSuffix(directories[i], table)
		}
	}
	return directories
}
