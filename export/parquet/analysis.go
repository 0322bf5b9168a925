package parquet

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/export/internal/record"
)

func (e *encoding) NeedsAnalysis() bool { return len(e.analyses) > 0 }

func (e *encoding) Analyze(batch record.Batch) (needsMore bool, err error) {
	for rows := batch.Data; len(rows) > 0; {
		var cells, cell []byte
		cells, rows = record.CutRow(rows)
		nextIndex := 0
		for i := range e.analyses {
			analysis := &e.analyses[i]
			for ; nextIndex <= analysis.index; nextIndex++ {
				cell, cells = record.CutCell(cells)
			}
			if cells == nil {
				return false, record.ErrMalformedRow
			}
			if cell != nil {
				analysis.addCell(cell)
			}
		}
	}
	return slices.ContainsFunc(e.analyses, func(a columnAnalysis) bool { return !a.isFinal() }), nil
}

func (e *encoding) EndAnalysis() error {
	for _, analysis := range e.analyses {
		f := &e.fields[analysis.index]
		valueType, reason := analysis.getResult(e.isStable)
		f.setType(valueType, e.format.Compat)
		if e.isStable && analysis.hasNonText && f.typeName == getLeafTypes()[record.Text].typeName {
			f.typeName = mixedStringTypeName
		}
		if reason != "" {
			e.notice(fmt.Sprintf("column %q is written as %s: %s", f.source.Name, f.formatTypeName(f.typeName), reason))
		}
	}
	e.analyses = nil
	return nil
}

// A columnAnalysis determines the type of a column's values or elements.
type columnAnalysis struct {
	index  int
	source record.Type
	// inference is set for a Dynamic column.
	inference  *record.Inference
	hasNonText bool
	// digits is set if a DECIMAL's scale may have to be chosen.
	digits  *digitCounter
	array   record.ArrayScanner
	scratch []byte
}

func newColumnAnalysis(index int, source record.Type, isStable bool) columnAnalysis {
	a := columnAnalysis{index: index, source: source}
	declared := a.getDeclaredType()
	needsScale := declared.Kind == record.Decimal && !isSupportedDecimal(declared)
	if source.Kind == record.Dynamic {
		a.inference = record.NewInference(source)
		needsScale = needsScale || isStable && !a.inference.IsFinal()
	}
	if needsScale {
		a.digits = &digitCounter{scale: max(declared.Scale, 0)}
	}
	return a
}

// getDeclaredType returns the type that is known without an analysis. Its kind is Dynamic if there is none.
func (a *columnAnalysis) getDeclaredType() record.Type {
	switch a.source.Kind {
	case record.Array:
		return *a.source.Element
	case record.Dynamic:
		return record.Type{Kind: a.source.Declared, Precision: a.source.Precision, Scale: a.source.Scale}
	}
	return a.source
}

// isFinal reports whether later cells cannot change the result.
func (a *columnAnalysis) isFinal() bool {
	return (a.inference == nil || a.inference.IsFinal()) && (a.digits == nil || a.digits.failure != "")
}

// parsePreviousType returns the column's type in an earlier run, if that is a possible result.
func (a *columnAnalysis) parsePreviousType(typeNames []string) (record.Type, bool) {
	if a.index >= len(typeNames) {
		return record.Type{}, false
	}
	name := typeNames[a.index]
	if a.source.Kind == record.Array {
		name = strings.TrimSuffix(strings.TrimPrefix(name, "LIST<"), ">")
	}
	previous, ok := parseTypeName(name)
	isPossible := a.inference != nil || previous.Kind == record.Decimal || previous.Kind == record.Text
	return previous, ok && isPossible
}

// addCell inspects a cell that is not NULL. The encoder reports a malformed one.
func (a *columnAnalysis) addCell(cell []byte) {
	if a.inference != nil {
		a.inference.AddCell(cell)
		a.hasNonText = a.hasNonText || isNonTextCell(cell)
	}
	if a.digits == nil || a.digits.failure != "" {
		return
	}
	switch a.source.Kind {
	case record.Dynamic:
		// The result is empty unless the cell is a finite number.
		a.scratch, _ = record.ConvertDynamic(a.scratch[:0], cell, record.Type{Kind: record.Decimal})
		a.digits.addNumber(a.scratch)
	case record.Array:
		a.array.Reset(cell, a.source.Delimiter)
		for token, text := a.array.Next(); token < record.ArrayEnd; token, text = a.array.Next() {
			if token == record.ArrayElement {
				a.digits.addNumber(text)
			}
		}
	default:
		a.digits.addNumber(cell)
	}
}

// getResult returns the type and, if it is not what the declared type suggests, the reason.
func (a *columnAnalysis) getResult(isStable bool) (valueType record.Type, reason string) {
	declared := a.getDeclaredType()
	valueType = declared
	if a.inference != nil {
		valueType = a.inference.GetType()
	}
	isDeclaredDecimal := valueType.Precision == declared.Precision && valueType.Scale == declared.Scale &&
		isSupportedDecimal(declared)
	switch {
	case valueType.Kind == record.Decimal && a.digits != nil && !isDeclaredDecimal:
		if a.digits.failure != "" {
			return record.Type{Kind: record.Text}, a.digits.failure
		}
		return record.Type{Kind: record.Decimal, Precision: maxPrecision, Scale: a.digits.chooseScale(isStable)}, ""
	case valueType.Kind == record.JSON && declared.Kind != record.JSON:
		return valueType, "it has values of different types that would be equal as text"
	case valueType.Kind == record.Text && declared.Kind != record.Dynamic:
		return valueType, "not every value converts exactly to its declared type"
	}
	return valueType, ""
}

// A digitCounter finds a DECIMAL of maxPrecision digits that represents every number exactly.
type digitCounter struct {
	// The maximum digit counts: before the point, after it, and after it without trailing zeros.
	integerDigits, scale, minScale int
	// failure says why there is no such DECIMAL, or is "".
	failure string
}

func (d *digitCounter) addNumber(text []byte) {
	if d.failure != "" {
		return
	}
	// NaN and the infinities end in a letter.
	if len(text) == 0 || text[len(text)-1]-'0' > 9 {
		d.failure = "it has a value that is not a finite number"
		return
	}
	integer, fraction, _ := bytes.Cut(text, []byte("."))
	for len(integer) > 0 && (integer[0] == '-' || integer[0] == '0') {
		integer = integer[1:]
	}
	d.integerDigits = max(d.integerDigits, len(integer))
	d.scale = max(d.scale, len(fraction))
	d.minScale = max(d.minScale, len(bytes.TrimRight(fraction, "0")))
	if d.integerDigits+d.minScale > maxPrecision {
		d.failure = fmt.Sprintf("its values need more than %d digits; round them in a query to get a DECIMAL",
			maxPrecision)
	}
}

// stableScale is the scale that PostgreSQL gives to most quotients below 1.
const stableScale = 20

// chooseScale returns the values' own scale. If isStable is set, it adds up to half
// of the unused digits, so that later values may be longer on either side of the point.
func (d *digitCounter) chooseScale(isStable bool) int {
	scale := min(d.scale, maxPrecision-d.integerDigits)
	if isStable && scale < stableScale {
		unusedDigits := maxPrecision - d.integerDigits - scale
		scale = min(scale+unusedDigits/2, stableScale)
	}
	return scale
}
