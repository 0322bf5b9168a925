package delta

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/pgtext"
	"github.com/millrace/millrace/export/internal/record"
	"github.com/millrace/millrace/export/parquet"
)

// unsignedType stores a Uint64, because Delta has only signed integers.
var unsignedType = record.Type{Kind: record.Decimal, Precision: 20}

type parquetEncoding interface {
	driver.Encoding
	driver.Analyzer
	driver.StorageTyper
}

// An encoding is Parquet, restricted to the column names and types that Delta allows.
type encoding struct {
	parquetEncoding
	// names are those of the columns in the files.
	names []string
	// isUnsigned marks the columns whose cells are converted to unsignedType.
	isUnsigned []bool
	notice     func(string)
}

// Bind implements export.Format.
func (f Format) Bind(table driver.Binding) (driver.Encoding, error) {
	e := &encoding{
		names:      makeUniqueNames(record.GetNames(table.Columns), table.Notice),
		isUnsigned: make([]bool, len(table.Columns)),
		notice:     table.Notice,
	}
	table.Columns = slices.Clone(table.Columns)
	for i := range table.Columns {
		column := &table.Columns[i]
		column.Name = e.names[i]
		switch {
		case column.Kind == record.Uint64:
			column.Type, e.isUnsigned[i] = unsignedType, true
		case column.Kind == record.Array && column.Element.Kind == record.Uint64:
			column.Element = new(unsignedType) // elements are text already
			column.Element.TextEncoded = true
		}
	}
	f.Parquet.Compat = parquet.CompatSpark
	bound, err := f.Parquet.Bind(table)
	if err != nil {
		return nil, err
	}
	e.parquetEncoding = bound.(parquetEncoding)
	return e, nil
}

// makeUniqueNames adds a numeric suffix to each name that equals an earlier one, regardless of case.
func makeUniqueNames(names []string, notice func(string)) []string {
	isReserved, isUsed := map[string]bool{}, map[string]bool{}
	for _, name := range names {
		isReserved[strings.ToLower(name)] = true
	}
	unique := slices.Clone(names)
	for i, name := range names {
		if isUsed[strings.ToLower(name)] {
			for suffix := 2; isReserved[strings.ToLower(unique[i])]; suffix++ {
				unique[i] = name + "_" + strconv.Itoa(suffix)
			}
			notice(fmt.Sprintf("column %q is written as %q, because Delta Lake's names must differ in more than case",
				name, unique[i]))
		}
		folded := strings.ToLower(unique[i])
		isReserved[folded], isUsed[folded] = true, true
	}
	return unique
}

func (e *encoding) NewEncoder() driver.Encoder {
	next := e.parquetEncoding.NewEncoder()
	if !slices.Contains(e.isUnsigned, true) {
		return next
	}
	return &unsignedEncoder{
		next: next, isUnsigned: e.isUnsigned, format: pgtext.GetFormatter(record.Type{Kind: record.Uint64}),
	}
}

// An unsignedEncoder passes next a copy of each group in which Uint64 cells are decimals.
type unsignedEncoder struct {
	next       driver.Encoder
	isUnsigned []bool
	format     pgtext.Formatter
	digits     []byte
}

func (e *unsignedEncoder) Encode(group *record.Group) (driver.Chunk, error) {
	converted := &record.Group{RowCount: group.RowCount, RowOffset: group.RowOffset}
	defer converted.Release()
	builder := record.NewBuilder(len(e.isUnsigned), func(batch record.Batch) error {
		converted.Batches = append(converted.Batches, batch)
		return nil
	})
	defer builder.Release()
	for _, batch := range group.Batches {
		for rows := batch.Data; len(rows) > 0; {
			var cells []byte
			cells, rows = record.CutRow(rows)
			if err := e.convertRow(builder, cells); err != nil {
				return nil, err
			}
		}
	}
	if err := builder.Flush(); err != nil {
		return nil, err
	}
	return e.next.Encode(converted)
}

func (e *unsignedEncoder) convertRow(builder *record.Builder, cells []byte) error {
	builder.BeginRow()
	for _, isUnsigned := range e.isUnsigned {
		var cell []byte
		cell, cells = record.CutCell(cells)
		switch {
		case cells == nil:
			return record.ErrMalformedRow
		case cell == nil:
			builder.AddNull()
			continue
		case isUnsigned:
			e.digits = e.format(e.digits[:0], cell)
			cell = e.digits
		}
		copy(builder.AddCell(len(cell)), cell)
	}
	return builder.EndRow()
}

// A dataFile is a Parquet file with what its statistics need besides Parquet's own.
type dataFile struct {
	driver.File
	names    []string
	rowCount int64
}

func (e *encoding) NewFile(w io.Writer) (driver.File, error) {
	file, err := e.parquetEncoding.NewFile(w)
	if err != nil {
		return nil, err
	}
	return &dataFile{File: file, names: e.names}, nil
}

func (f *dataFile) Write(chunk driver.Chunk, rowCount int) error {
	f.rowCount += int64(rowCount)
	return f.File.Write(chunk, rowCount)
}
