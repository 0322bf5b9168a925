package delta

import (
	"encoding/binary"
	"encoding/json/jsontext"
	"math"
	"time"
	"unicode/utf8"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/pgtext"
	"github.com/millrace/millrace/export/internal/record"
)

// These limits keep the log small. They are the defaults of Delta's reference implementation.
const (
	maxStatisticsColumns = 32
	maxBoundLength       = 32 // in characters
)

// fileStatistics are the "stats" of an add action, by column name.
type fileStatistics struct {
	RowCount   int64                     `json:"numRecords"`
	Minimums   map[string]jsontext.Value `json:"minValues"`
	Maximums   map[string]jsontext.Value `json:"maxValues"`
	NullCounts map[string]int64          `json:"nullCount"`
}

// GetFileMetadata returns the statistics of a closed file, as JSON. Job.Sync calls it.
func (Format) GetFileMetadata(closed driver.File) string {
	file := closed.(*dataFile)
	statistics := fileStatistics{
		RowCount:   file.rowCount,
		Minimums:   map[string]jsontext.Value{},
		Maximums:   map[string]jsontext.Value{},
		NullCounts: map[string]int64{},
	}
	columns := file.File.(driver.StatisticsReporter).GetStatistics()
	for i, column := range columns[:min(len(columns), maxStatisticsColumns)] {
		name := file.names[i]
		statistics.NullCounts[name] = column.NullCount
		if column.Minimum == nil {
			continue
		}
		minimum := encodeBound(column.Type, column.Minimum, false)
		maximum := encodeBound(column.Type, column.Maximum, true)
		if minimum != nil && maximum != nil {
			statistics.Minimums[name], statistics.Maximums[name] = minimum, maximum
		}
	}
	return string(encodeJSON(statistics))
}

// encodeBound returns a lower or an upper bound of cell, or nil if the log cannot represent one.
func encodeBound(cellType record.Type, cell []byte, isUpper bool) jsontext.Value {
	switch cellType.Kind {
	case record.Bool:
		return encodeJSON(cell[0] == 't')
	case record.Int16, record.Int32, record.Int64, record.Decimal:
		return pgtext.GetFormatter(cellType)(nil, cell)
	case record.Float32:
		return encodeFloat(float64(math.Float32frombits(binary.BigEndian.Uint32(cell))))
	case record.Float64:
		return encodeFloat(math.Float64frombits(binary.BigEndian.Uint64(cell)))
	case record.Date, record.Timestamp, record.TimestampTZ:
		return encodeTimeBound(cellType, cell, isUpper)
	case record.Text:
		return encodeTextBound(string(cell), isUpper)
	}
	return nil
}

func encodeFloat(value float64) jsontext.Value {
	if math.IsInf(value, 0) || math.IsNaN(value) {
		return nil
	}
	return encodeJSON(value)
}

// boundLayouts have the precision that the protocol specifies.
var boundLayouts = map[record.Kind]string{
	record.Date:        time.DateOnly,
	record.Timestamp:   "2006-01-02T15:04:05.000",
	record.TimestampTZ: "2006-01-02T15:04:05.000Z",
}

// encodeTimeBound rounds an upper bound up, because not every reader allows for a truncated one.
func encodeTimeBound(cellType record.Type, cell []byte, isUpper bool) jsontext.Value {
	micros, ok := record.GetUnixMicros(cellType, cell)
	if isUpper {
		micros += 999
	}
	bound := time.UnixMicro(micros).UTC()
	if !ok || bound.Year() > 9999 {
		return nil
	}
	return encodeJSON(bound.Format(boundLayouts[cellType.Kind]))
}

// encodeTextBound truncates long text. An upper bound then has its last character incremented.
func encodeTextBound(text string, isUpper bool) jsontext.Value {
	characters := []rune(text)
	if len(characters) <= maxBoundLength {
		return encodeJSON(text)
	}
	if !isUpper {
		return encodeJSON(string(characters[:maxBoundLength]))
	}
	for i := maxBoundLength - 1; i >= 0; i-- {
		characters[i]++
		if utf8.ValidRune(characters[i]) {
			return encodeJSON(string(characters[:i+1]))
		}
	}
	return nil
}
