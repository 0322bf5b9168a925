// Package cursor selects the rows that a sync by cursor has not exported yet.
//
// Each run reads the rows whose cursor is NULL or at least a minimum, which lags
// the highest cursor by the lookback. The previous run recorded a hash of each
// row in that window, so ties, NULLs and late commits are exported exactly once.
package cursor

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"sort"
	"strconv"
	"time"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/pgtext"
	"github.com/millrace/millrace/export/internal/record"
)

// MaxWindowRows limits the rows whose hashes a table's state holds.
const MaxWindowRows = 4_000_000

// A Domain is the meaning of a cursor's key.
type Domain string

// The domains. The keys of all but Number are microseconds since 1970.
const (
	Number      Domain = "number"
	Timestamp   Domain = "timestamp"
	TimestampTZ Domain = "timestamptz"
	TimeText    Domain = "text" // ISO 8601, which the database compares as text
)

// State is what one run stores for the next.
type State struct {
	Column string `json:"column"`
	// Domain and Minimum are unset until a cursor has been seen.
	Domain  Domain `json:"domain,omitzero"`
	Minimum *int64 `json:"minimum,omitzero"`
	// Columns identifies, by name and representation, the cells that the hashes cover.
	Columns []string `json:"columns"`
	// Window is the sorted, concatenated hashes of the rows that the next run reads again.
	Window []byte `json:"window"`
}

// GetBound returns the condition of the next run, or nil if it reads all rows.
func (s *State) GetBound() *driver.CursorBound {
	if s == nil || s.Minimum == nil {
		return nil
	}
	const layout = "2006-01-02 15:04:05.999999"
	bound := &driver.CursorBound{Column: s.Column, Minimum: *s.Minimum}
	switch minimum := time.UnixMicro(*s.Minimum).UTC(); s.Domain {
	case Timestamp:
		bound.Minimum = minimum.Format(layout)
	case TimestampTZ:
		bound.Minimum = minimum.Format(layout) + "+00"
	case TimeText: // sorts before the minimum in any zone and with either separator
		bound.Minimum = minimum.AddDate(0, 0, -1).Format(time.DateOnly)
	}
	return bound
}

// Options configure a Filter.
type Options struct {
	Column string
	// Lookback is how far below the highest cursor a late row is still found.
	// LookbackCount is the same for the domain Number.
	Lookback      time.Duration
	LookbackCount int64
	// Now is a time before the snapshot was taken.
	Now time.Time
	// Zone is that of timestamps without one, or nil if it is unknown.
	Zone *time.Location
	// GetVariant identifies the options that change a column's cells, such as a mask.
	GetVariant func(record.Column) string
	Notice     func(string)
}

type rowHash [16]byte

type windowRow struct {
	key  int64 // math.MaxInt64 for NULL
	hash rowHash
}

// A Filter removes the rows that the previous run exported, and builds the next State.
type Filter struct {
	state   State
	options Options
	index   int // of the cursor column
	column  record.Column
	format  pgtext.Formatter

	previousMinimum *int64
	exported        []rowHash // sorted
	isConsumed      []bool    // for each of exported, since equal rows may repeat
	previousIndexes []int     // of the columns that exported covers; nil for all

	window    []windowRow
	pruneSize int
	rowCount  int64
	scratch   []byte
}

// NewFilter returns the filter for rows with the given columns. previous may be nil.
func NewFilter(columns []record.Column, previous *State, options Options) (*Filter, error) {
	name := options.Column
	index := slices.Index(record.GetNames(columns), name)
	if index < 0 {
		return nil, driver.NewUsageError("SyncOptions.Cursors", "the cursor column %q is not in the output", name)
	}
	f := &Filter{options: options, index: index, column: columns[index], pruneSize: 1 << 16}
	f.format = pgtext.GetFormatter(f.column.Type)
	f.state.Column = name
	for _, column := range columns {
		id := fmt.Sprintf("%d,%t,%q,%s", column.Kind, column.TextEncoded, column.Name, options.GetVariant(column))
		f.state.Columns = append(f.state.Columns, id)
	}
	if previous == nil {
		return f, nil
	}
	f.state.Domain, f.state.Minimum, f.previousMinimum = previous.Domain, previous.Minimum, previous.Minimum
	for data := previous.Window; len(data) >= len(rowHash{}); data = data[len(rowHash{}):] {
		f.exported = append(f.exported, rowHash(data))
	}
	f.isConsumed = make([]bool, len(f.exported))
	if !slices.Equal(previous.Columns, f.state.Columns) {
		for _, column := range previous.Columns {
			f.previousIndexes = append(f.previousIndexes, slices.Index(f.state.Columns, column))
		}
		if slices.Contains(f.previousIndexes, -1) {
			options.Notice(fmt.Sprintf("a column was dropped, retyped or masked, or the format or time zone changed, "+
				"so up to %d rows within the lookback of the cursor %q are exported again", len(f.exported), name))
			f.previousIndexes, f.exported = nil, nil
		}
	}
	return f, nil
}

// FilterBatch removes the exported rows from batch, in place.
func (f *Filter) FilterBatch(batch *record.Batch) error {
	kept, keptCount := batch.Data[:0], 0
	for rows := batch.Data; len(rows) > 0; {
		cells, rest := record.CutRow(rows)
		isNew, err := f.addRow(cells)
		if err != nil {
			return err
		}
		if isNew {
			kept = append(kept, rows[:len(rows)-len(rest)]...)
			keptCount++
		}
		rows = rest
	}
	batch.Data, batch.RowCount = kept, keptCount
	if len(f.window) >= f.pruneSize {
		return f.pruneWindow()
	}
	return nil
}

func (f *Filter) addRow(cells []byte) (isNew bool, err error) {
	f.rowCount++
	cell, ok := record.GetCell(cells, f.index)
	if !ok {
		return false, record.ErrMalformedRow
	}
	row := windowRow{key: math.MaxInt64}
	if cell != nil {
		if row.key, err = f.getKey(cell); err != nil {
			return false, err
		}
		if f.previousMinimum != nil && row.key < *f.previousMinimum { // the database's bound may be lower
			return false, nil
		}
		f.advanceMinimum(row.key)
	}
	row.hash = hashCells(cells)
	f.window = append(f.window, row)
	if f.previousIndexes != nil {
		return !f.consumeHash(hashCells(f.projectCells(cells))), nil
	}
	return !f.consumeHash(row.hash), nil
}

func hashCells(cells []byte) rowHash {
	sum := sha256.Sum256(cells)
	return rowHash(sum[:])
}

// projectCells returns the cells of the previous run's columns.
func (f *Filter) projectCells(cells []byte) []byte {
	f.scratch = f.scratch[:0]
	for _, index := range f.previousIndexes {
		cell, _ := record.GetCell(cells, index)
		length := uint32(len(cell))
		if cell == nil {
			length = math.MaxUint32
		}
		f.scratch = append(binary.BigEndian.AppendUint32(f.scratch, length), cell...)
	}
	return f.scratch
}

func compareHashes(a, b rowHash) int { return bytes.Compare(a[:], b[:]) }

// consumeHash reports whether the previous run exported a row with this hash that has not been matched yet.
func (f *Filter) consumeHash(hash rowHash) bool {
	start, _ := slices.BinarySearchFunc(f.exported, hash, compareHashes)
	// Equal hashes are consumed in order, so the first free one can be found by bisection too.
	offset := sort.Search(len(f.exported)-start, func(i int) bool {
		return f.exported[start+i] != hash || !f.isConsumed[start+i]
	})
	index := start + offset
	if index == len(f.exported) || f.exported[index] != hash {
		return false
	}
	f.isConsumed[index] = true
	return true
}

// getKey returns a number that does not decrease with the cursor's value.
func (f *Filter) getKey(cell []byte) (int64, error) {
	valueType, value := record.UnwrapDynamic(f.column.Type, cell)
	var key int64
	var ok bool
	domain := Timestamp
	switch valueType.Kind {
	case record.Text:
		domain = TimeText
	case record.TimestampTZ:
		domain = TimestampTZ
	}
	if valueType.Kind.IsNumber() {
		f.scratch = f.format(f.scratch[:0], cell)
		key, ok = parseFloor(f.scratch)
		domain = Number
	} else {
		key, ok = record.GetUnixMicros(valueType, value)
	}
	if f.state.Domain == "" {
		f.state.Domain = domain
	}
	if ok && domain == f.state.Domain {
		return key, nil
	}
	err := driver.NewValueError(f.column.Name, f.rowCount, f.format(nil, cell),
		"the values of a cursor must be all numbers, all timestamps, or all ISO 8601 text")
	err.Hint = "use another column in SyncOptions.Cursors, or sync without a cursor"
	return 0, err
}

// parseFloor returns the greatest integer that is at most a decimal number.
func parseFloor(text []byte) (int64, bool) {
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	value, err := strconv.ParseInt(string(whole), 10, 64)
	if text[0] == '-' && len(bytes.Trim(fraction, "0")) > 0 {
		value--
	}
	return value, err == nil && !bytes.ContainsRune(fraction, 'e')
}

// getPresent returns the highest key that is certainly not in the future.
func (f *Filter) getPresent() int64 {
	now, offset := f.options.Now, 0
	switch {
	case f.state.Domain == TimestampTZ:
	case f.options.Zone != nil:
		_, offset = now.In(f.options.Zone).Zone()
	default:
		offset = -12 * 3600 // the westernmost zone
	}
	return now.UnixMicro() + int64(offset)*1e6
}

func (f *Filter) advanceMinimum(key int64) {
	minimum := max(key, math.MinInt64+f.options.LookbackCount) - f.options.LookbackCount
	if f.state.Domain != Number {
		if key > f.getPresent() { // one row that is dated in the future must not hide all rows until then
			return
		}
		minimum = key - f.options.Lookback.Microseconds()
		if key%record.MicrosPerDay == 0 { // a late row of a date column has the previous midnight
			minimum -= (minimum%record.MicrosPerDay + record.MicrosPerDay) % record.MicrosPerDay
		}
	}
	if f.state.Minimum == nil || f.state.Minimum == f.previousMinimum && minimum > *f.state.Minimum {
		f.state.Minimum = new(minimum)
	}
	*f.state.Minimum = max(*f.state.Minimum, minimum)
}

func (f *Filter) pruneWindow() error {
	if minimum := f.state.Minimum; minimum != nil {
		f.window = slices.DeleteFunc(f.window, func(row windowRow) bool { return row.key < *minimum })
	}
	f.pruneSize = max(f.pruneSize, min(2*len(f.window), MaxWindowRows+1<<16))
	if len(f.window) > MaxWindowRows {
		return driver.NewError(driver.ErrUsage, driver.CodeLimit,
			"more than %d rows have a cursor %q that is NULL or within the lookback", MaxWindowRows, f.column.Name).
			WithHint("decrease SyncOptions.Lookback, set Job.TimeZone to the zone of a cursor that has none, " +
				"or sync without a cursor")
	}
	return nil
}

// GetState returns the state after all rows have been filtered.
func (f *Filter) GetState() (*State, error) {
	if err := f.pruneWindow(); err != nil {
		return nil, err
	}
	slices.SortFunc(f.window, func(a, b windowRow) int { return compareHashes(a.hash, b.hash) })
	state := f.state
	for _, row := range f.window {
		state.Window = append(state.Window, row.hash[:]...)
	}
	return &state, nil
}
