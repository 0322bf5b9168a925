package xlsx

import (
	"archive/zip"
	"bytes"
	"cmp"
	"fmt"
	"io"

	"github.com/millrace/millrace/export/internal/driver"
)

// Upper bounds on what the archive adds to the compressed sheets.
const (
	// fixedOverhead is the small parts and the end of the archive.
	fixedOverhead = 3 << 10
	// sheetOverhead is a sheet's ZIP headers and its elements in the small parts.
	sheetOverhead = 768
	// offsetOverhead is the styles of one offset, and the unused ones that precede them.
	offsetOverhead = 256
)

// A workbook is a driver.Container.
type workbook struct {
	archive
	// estimator covers all sheets.
	estimator driver.SizeEstimator
	sheets    []*sheet
	names     sheetNames
	zoneName  string
	offsets   offsetSet
}

type sheet struct {
	name string
	// rowCount excludes the header.
	rowCount int
	// filterColumnCount is 0 if the sheet has no filter.
	filterColumnCount int
}

// NewContainer starts a workbook with a sheet for each table.
func (Format) NewContainer(output io.Writer) (driver.Container, error) {
	w, err := newWorkbook(output)
	if err != nil {
		return nil, err
	}
	return w, nil
}

func newWorkbook(output io.Writer) (*workbook, error) {
	w := &workbook{archive: archive{writer: zip.NewWriter(output)}, names: newSheetNames()}
	w.estimator.W = &w.compressed
	w.estimator.Flush = func() error { return w.compressor.Flush() }
	if err := w.writeParts(listLeadingParts()); err != nil {
		w.Abort()
		return nil, err
	}
	return w, nil
}

func (w *workbook) AddTable(bound driver.Encoding) (driver.File, error) {
	return w.addSection(bound.(*encoding))
}

func (w *workbook) addSection(e *encoding) (*section, error) {
	w.zoneName = cmp.Or(w.zoneName, e.zoneName)
	s := &section{encoding: e, workbook: w, baseName: e.tableName.Name}
	name := w.names.reserveFirst(e.tableName)
	if e.tableName.Name != "" {
		s.baseName = name
	}
	if s.baseName != e.tableName.Name && name != e.tableName.String() && e.notice != nil {
		e.notice(fmt.Sprintf("table %s is the sheet %q, because of Excel's rules for sheet names", e.tableName, name))
	}
	return s, s.startSheet(name)
}

func (w *workbook) Close() error {
	defer w.Abort()
	if err := w.writeParts(w.listTrailingParts()); err != nil {
		return err
	}
	return w.writer.Close()
}

// A section is the sheets of one table. Its last sheet is open.
type section struct {
	*encoding
	workbook *workbook
	// ownsWorkbook is set if closing the section closes the workbook.
	ownsWorkbook bool
	// baseName is the prefix of the names of continuation sheets.
	baseName string
	sheet    *sheet
}

func (e *encoding) NewFile(output io.Writer) (driver.File, error) {
	w, err := newWorkbook(output)
	if err != nil {
		return nil, err
	}
	s, err := w.addSection(e)
	if err != nil {
		w.Abort()
		return nil, err
	}
	s.ownsWorkbook = true
	return s, nil
}

func (s *section) startSheet(name string) error {
	w := s.workbook
	s.sheet = &sheet{name: name}
	if s.hasHeader {
		s.sheet.filterColumnCount = len(s.columns)
	}
	w.sheets = append(w.sheets, s.sheet)
	if err := w.startEntry("xl/"+getSheetPath(len(w.sheets)), &w.estimator); err != nil {
		return err
	}
	return s.writeXML(s.sheetPrefix)
}

func (s *section) writeXML(xml []byte) error {
	s.workbook.estimator.Add(len(xml))
	return s.workbook.writeData(xml)
}

func (s *section) endSheet() error {
	if err := s.writeXML(s.sheet.renderSuffix()); err != nil {
		return err
	}
	return s.workbook.endEntry()
}

// measureFittingRows returns the size and the number of the leading rows in xml that fit in
// the open sheet. An empty sheet accepts one row of any size.
func (s *section) measureFittingRows(xml []byte, rowCount int) (size, count int) {
	freeSize := s.maxSheetSize - (s.workbook.entrySize - int64(len(s.sheetPrefix)))
	freeRows := s.maxSheetRows - s.sheet.rowCount
	if rowCount <= freeRows && int64(len(xml)) <= freeSize {
		return len(xml), rowCount
	}
	for ; count < min(rowCount, freeRows); count++ {
		end := size + bytes.Index(xml[size:], []byte(rowEnd)) + len(rowEnd)
		if int64(end) > freeSize && s.sheet.rowCount+count > 0 {
			break
		}
		size = end
	}
	return size, count
}

func (s *section) CanFit(encoded driver.Chunk, rowCount int, limit int64) (bool, error) {
	c := encoded.(*chunk)
	xml, newSheetCount := c.xml.Bytes(), 0
	if _, count := s.measureFittingRows(xml, rowCount); count < rowCount {
		newSheetCount = 1 + rowCount/s.maxSheetRows + int(2*int64(len(xml))/s.maxSheetSize)
	}
	offsets := s.workbook.offsets
	offsets.addAll(&c.offsets)
	overhead := fixedOverhead + (len(s.workbook.sheets)+newSheetCount)*sheetOverhead +
		offsets.countMembers()*offsetOverhead
	size := len(xml) + maxSheetSuffixLength + newSheetCount*(len(s.sheetPrefix)+maxSheetSuffixLength)
	return s.workbook.estimator.CanFit(size, limit-int64(overhead))
}

func (s *section) Write(encoded driver.Chunk, rowCount int) error {
	c := encoded.(*chunk)
	s.workbook.offsets.addAll(&c.offsets)
	for xml := c.xml.Bytes(); ; {
		size, count := s.measureFittingRows(xml, rowCount)
		s.sheet.rowCount += count
		if err := s.writeXML(xml[:size]); err != nil || count == rowCount {
			return err
		}
		xml, rowCount = xml[size:], rowCount-count
		if err := s.endSheet(); err != nil {
			return err
		}
		if err := s.startSheet(s.workbook.names.reserveNumbered(s.baseName)); err != nil {
			return err
		}
	}
}

func (s *section) Close() error {
	defer s.Abort()
	if err := s.endSheet(); err != nil {
		return err
	}
	s.reportInexactColumns()
	if s.ownsWorkbook {
		return s.workbook.Close()
	}
	return nil
}

func (s *section) Abort() { s.workbook.Abort() }
