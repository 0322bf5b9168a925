// Package partition maps rows to Hive partition directories, such as status=paid/created_at_day=2027-01-06.
package partition

import (
	"encoding/binary"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/pgtext"
	"github.com/millrace/millrace/export/internal/record"
	"github.com/millrace/millrace/export/internal/transform"
)

// MaxPartitions is the limit for one table.
const MaxPartitions = 10_000

// maxDirectoryLength is the limit of common file systems on one path component.
const maxDirectoryLength = 255

// layouts has the directory format of each time unit.
var layouts = map[string]string{"year": "2006", "month": "2006-01", "day": "2006-01-02"}

// CutUnit splits COLUMN[:year|month|day]. unit is "" if there is none.
func CutUnit(input string) (column, unit string) {
	if column, unit, found := strings.CutLast(input, ":"); found && layouts[unit] != "" {
		return column, unit
	}
	return input, ""
}

// A Key is one level of directories.
type Key struct {
	Column string
	// Unit is year, month or day, in UTC. If it is "", the directory has the value
	// itself, and the files omit the column.
	Unit string
}

func (k Key) String() string { return strings.TrimSuffix(k.Column+":"+k.Unit, ":") }

type level struct {
	Key
	name      string // of the partition column
	index     int    // of the source column
	valueType record.Type
	format    pgtext.Formatter
}

// A Scheme assigns the rows of one table to partitions. It is not safe for concurrent use.
type Scheme struct {
	// Columns are the partition columns, one for each key. FileColumns are those that the files have.
	Columns, FileColumns []record.Column
	// RejectsEmpty makes the empty string an error. It is set for a table format, whose
	// readers take values from its log instead of directories, and read that one as NULL.
	RejectsEmpty bool

	levels     []level
	projection *transform.Transform // nil if the files have every column
	notice     func(string)

	ids         map[string]int // by encoded key
	directories []string       // by ID
	byFolded    map[string]int
	key         []byte
	rowCount    int64
}

// NewScheme returns the scheme of keys, whose columns are among columns.
func NewScheme(keys []Key, columns []record.Column, notice func(string)) (*Scheme, error) {
	s := &Scheme{notice: notice, ids: map[string]int{}, byFolded: map[string]int{}}
	names, dropped := record.GetNames(columns), map[string]transform.Action{}
	for _, key := range keys {
		index := slices.Index(names, key.Column)
		if index < 0 || slices.Contains(names[index+1:], key.Column) {
			return nil, newUsageError("the column %q must be in the output exactly once", key.Column)
		}
		column, err := getPartitionColumn(key, columns[index])
		if err != nil {
			return nil, err
		}
		isRepeated := slices.Contains(record.GetNames(s.Columns), column.Name)
		if isRepeated || key.Unit != "" && slices.Contains(names, column.Name) {
			return nil, newUsageError("there is already a column %q", column.Name)
		}
		if key.Unit == "" {
			dropped[key.Column] = transform.Drop
		}
		valueType := columns[index].Type
		s.Columns = append(s.Columns, column)
		s.levels = append(s.levels, level{
			Key: key, name: column.Name, index: index, valueType: valueType, format: pgtext.GetFormatter(valueType),
		})
	}
	s.projection, s.FileColumns = transform.New(columns, dropped, nil)
	if len(s.FileColumns) == 0 {
		return nil, newUsageError("no column is left for the files")
	}
	return s, nil
}

func newUsageError(format string, args ...any) error {
	return driver.NewUsageError("Job.PartitionBy", "Job.PartitionBy: "+format, args...)
}

func getPartitionColumn(key Key, source record.Column) (record.Column, error) {
	if key.Unit == "" {
		return source, nil
	}
	if kind := source.Kind; !kind.IsTemporal() && kind != record.Text && kind != record.Dynamic {
		return source, newUsageError("the unit %s needs a date or a timestamp, and %q is %s",
			key.Unit, key.Column, source.DatabaseType)
	}
	kinds := map[string]record.Kind{"year": record.Int32, "month": record.Text, "day": record.Date}
	return record.Column{Name: key.Column + "_" + key.Unit, Type: record.Type{Kind: kinds[key.Unit]}}, nil
}

// ProjectBatch takes ownership of batch, and returns it with the FileColumns. It is safe for concurrent use.
func (s *Scheme) ProjectBatch(batch record.Batch) (record.Batch, error) {
	if s.projection == nil {
		return batch, nil
	}
	return s.projection.Apply(batch)
}

// GetDirectory returns the relative directory of a partition.
func (s *Scheme) GetDirectory(id int) string { return s.directories[id] }

// GetPartition returns the ID of a row's partition. IDs are consecutive from 0.
func (s *Scheme) GetPartition(cells []byte) (id int, err error) {
	s.rowCount++
	s.key = s.key[:0]
	for i := range s.levels {
		l := &s.levels[i]
		cell, ok := record.GetCell(cells, l.index)
		switch {
		case !ok:
			return 0, record.ErrMalformedRow
		case cell == nil:
			s.key = append(s.key, 0)
		case l.Unit == "":
			s.key = append(binary.AppendUvarint(s.key, uint64(len(cell))+1), cell...)
		default:
			micros, ok := record.GetUnixMicros(l.valueType, cell)
			if !ok {
				return 0, s.newValueError(l, cell, "it is not a date in the years 1 to 9999")
			}
			s.key = binary.AppendVarint(append(s.key, 1), truncateTime(micros, l.Unit))
		}
	}
	if id, ok := s.ids[string(s.key)]; ok {
		return id, nil
	}
	return s.addPartition(cells)
}

// truncateTime returns a number that is equal for the instants in one unit.
func truncateTime(micros int64, unit string) int64 {
	year, month, day := time.UnixMicro(micros).UTC().Date()
	switch unit {
	case "year":
		return int64(year)
	case "month":
		return int64(year)<<4 | int64(month)
	}
	return int64(year)<<9 | int64(month)<<5 | int64(day)
}

func (s *Scheme) addPartition(cells []byte) (int, error) {
	if len(s.ids) == MaxPartitions {
		err := driver.NewError(driver.ErrUsage, driver.CodeLimit, "Job.PartitionBy gives more than %d partitions",
			MaxPartitions).WithHint("partition by a column with fewer values, or by :day, :month or :year")
		err.Option = "Job.PartitionBy"
		return 0, err
	}
	if len(s.ids) == 0 && !s.RejectsEmpty {
		s.reportUnportableNames()
	}
	components := make([]string, len(s.levels))
	for i := range s.levels {
		cell, _ := record.GetCell(cells, s.levels[i].index)
		component, err := s.formatComponent(&s.levels[i], cell)
		if err != nil {
			return 0, err
		}
		components[i] = component
	}
	directory := strings.Join(components, "/")
	folded := directory
	if runtime.GOOS == "darwin" || runtime.GOOS == "windows" {
		folded = strings.ToLower(directory)
	}
	id, exists := s.byFolded[folded] // two cells may have the same text
	if !exists {
		id = len(s.directories)
		s.byFolded[folded], s.directories = id, append(s.directories, directory)
	} else if s.directories[id] != directory {
		return 0, newUsageError("the directories %s and %s differ only in case", s.directories[id], directory)
	}
	s.ids[string(s.key)] = id
	return id, nil
}

// reportUnportableNames gives a notice for each partition column whose directories some readers misread.
func (s *Scheme) reportUnportableNames() {
	for _, column := range s.Columns {
		if escaped := escapeName(column.Name); escaped != column.Name {
			s.notice(fmt.Sprintf("DuckDB and Polars read the partition column %q as %q", column.Name, escaped))
		}
		if strings.HasPrefix(column.Name, "_") {
			s.notice(fmt.Sprintf("pyarrow skips the directories of the partition column %q, "+
				"unless its ignore_prefixes is set", column.Name))
		}
	}
}

func (s *Scheme) formatComponent(l *level, cell []byte) (string, error) {
	prefix := escapeName(l.name) + "="
	if cell == nil {
		return prefix + nullDirectory, nil
	}
	if l.Unit != "" {
		micros, _ := record.GetUnixMicros(l.valueType, cell)
		return prefix + time.UnixMicro(micros).UTC().Format(layouts[l.Unit]), nil
	}
	text := string(l.format(nil, cell))
	if valueType, _ := record.UnwrapDynamic(l.valueType, cell); valueType.Kind == record.Bool {
		text = fmt.Sprint(text == "t")
	}
	component := prefix + escapeValue(text)
	switch {
	case !utf8.ValidString(text):
		return "", s.newValueError(l, cell, "it is not valid UTF-8")
	case len(component) > maxDirectoryLength:
		return "", s.newValueError(l, cell, "its directory name would exceed 255 bytes")
	case text == "" && s.RejectsEmpty:
		return "", s.newValueError(l, cell, "the format reads an empty partition value as NULL")
	case text == "":
		s.notice(fmt.Sprintf("column %q has the empty string, whose directory %s Spark cannot read",
			l.Column, component))
	case text == nullDirectory && !s.RejectsEmpty:
		s.notice(fmt.Sprintf("column %q has the text %s, which pyarrow and Polars read from a directory as NULL",
			l.Column, text))
	}
	return component, nil
}

func (s *Scheme) newValueError(l *level, cell []byte, reason string) error {
	err := driver.NewValueError(l.Column, s.rowCount, l.format(nil, cell), reason)
	err.Hint = "use another column in Job.PartitionBy, or export a query that replaces the value"
	return err
}
