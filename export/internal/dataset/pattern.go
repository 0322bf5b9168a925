package dataset

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/millrace/millrace/export/internal/driver"
)

const (
	tablePlaceholder = "{table}"
	partPlaceholder  = "{part}"
)

// ErrSetToStream is the error for an export of several files to one stream.
var ErrSetToStream error = driver.NewUsageError("", "several tables or files cannot be written to one stream").
	WithHint("set Path.Name to a file name, with {table} for the table's name")

// HasTablePlaceholder reports whether an output's name gives each table its own files.
func HasTablePlaceholder(name string) bool { return strings.Contains(name, tablePlaceholder) }

func hasPlaceholder(name string) bool {
	return HasTablePlaceholder(name) || strings.Contains(name, partPlaceholder)
}

// GetRoot returns the directory that contains all files of an output's name,
// with a trailing slash. It is "" for the current directory.
func GetRoot(name string) string {
	for _, placeholder := range []string{tablePlaceholder, partPlaceholder} {
		name, _, _ = strings.Cut(name, placeholder)
	}
	root, _ := path.Split(name)
	return root
}

// getMetadataNames returns the names of an export's own files. The underscore
// hides them from Spark and pyarrow, and the extensions from globs for data files.
func getMetadataNames(name string) metadataNames {
	root := GetRoot(name)
	replacer := strings.NewReplacer(tablePlaceholder, "tables", partPlaceholder, "parts", "/", ".")
	return newMetadataNames(root, "_"+replacer.Replace(name[len(root):]))
}

// getSyncMetadataNames returns the names of a sync's own files, which are outside its table directories.
func getSyncMetadataNames(directory string) metadataNames {
	if directory != "" && !strings.HasSuffix(directory, "/") {
		directory += "/"
	}
	return newMetadataNames(directory, "_sync")
}

// A pattern generates the paths of an export's files, relative to its root.
type pattern struct {
	relative   string // as the user wrote it
	expanded   string // with a placeholder for the file index, if it needs one
	tableNames []string
}

func parsePattern(name string, layout Layout) (pattern, error) {
	if err := checkPlaceholders(name, tablePlaceholder, partPlaceholder); err != nil {
		return pattern{}, err
	}
	p := pattern{relative: name[len(GetRoot(name)):]}
	hasTable, hasPart := HasTablePlaceholder(name), strings.Contains(name, partPlaceholder)
	_, base := path.Split(name)
	extension := getExtension(base)
	stem := strings.TrimSuffix(p.relative, extension)
	p.expanded = p.relative
	switch {
	case base == "" || base == "." || base == "..":
		return p, driver.NewUsageError("Path.Name", "the output %q has no file name", name).
			WithHint("add one, such as orders.csv or {table}.csv")
	case layout.IsMultiTable && !hasTable:
		return p, driver.NewUsageError("Path.Name", "several tables need {table} in the output's name").
			WithHint("use Path.Name %q", strings.TrimSuffix(name, extension)+"-{table}"+extension)
	case hasTable && slices.Contains(layout.Tables, driver.TableName{}):
		return p, driver.NewUsageError("Path.Name", "a query has no name to substitute for {table}").
			WithHint("write the file name in full")
	case hasPart && !layout.IsSplit && !layout.IsPartitioned:
		return p, driver.NewUsageError("Path.Name", "{part} in the output's name needs Job.MaxRows or Job.MaxFileSize")
	case slices.Contains(strings.Split(p.relative, "/"), ".."):
		return p, driver.NewUsageError("Path.Name", "the output's name cannot have .. after {table} or {part}")
	case layout.IsPartitioned && !hasPart:
		p.expanded = stem + "/part-" + partPlaceholder + cmp.Or(extension, layout.Extension)
	case layout.IsSplit && !hasPart:
		p.expanded = stem + "-" + partPlaceholder + extension
	}
	if hasTable {
		p.tableNames = EncodeTableNames(layout.Tables)
	}
	return p, nil
}

// checkPlaceholders rejects unknown placeholders, which would otherwise become part of the path.
func checkPlaceholders(name string, known ...string) error {
	if !strings.Contains(name, "{") {
		return nil
	}
	for _, placeholder := range regexp.MustCompile(`\{\s*\w*(:[^{}/]*)?\s*\}`).FindAllString(name, -1) {
		if !slices.Contains(known, placeholder) {
			return driver.NewUsageError("Path.Name", "%q has the unknown placeholder %s", name, placeholder).
				WithHint("only {table} and {part} exist, and only in the name of an export's output")
		}
	}
	return nil
}

// getExtension returns a file name's extension, with the preceding one if it is that of a codec.
func getExtension(base string) string {
	last := path.Ext(base)
	if strings.EqualFold(last, ".gz") || strings.EqualFold(last, ".zst") {
		return path.Ext(strings.TrimSuffix(base, last)) + last
	}
	return last
}

// getPath returns a file's path. File numbers in names start at 1.
func (p pattern) getPath(spec FileSpec) string {
	name := strings.ReplaceAll(p.expanded, partPlaceholder, fmt.Sprintf("%05d", spec.Index+1))
	if p.tableNames != nil {
		name = strings.ReplaceAll(name, tablePlaceholder, p.tableNames[spec.Table])
	}
	if spec.Partition != "" {
		directory, base := path.Split(name)
		name = directory + spec.Partition + "/" + base
	}
	return name
}
