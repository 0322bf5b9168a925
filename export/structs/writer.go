package structs

import (
	"encoding/binary"
	"unsafe"

	"github.com/millrace/millrace/export/internal/driver"
	"github.com/millrace/millrace/export/internal/pgtext"
	"github.com/millrace/millrace/export/internal/record"
)

// Fields are read through unsafe.Pointer, because reflect.Value costs several times
// as much. Every pointer is the address of a live row plus an offset that reflect
// reported for the row's type, and is converted only to a type with the memory
// layout that reflect reported for that field. Nothing is written through one.

// An encodeFunc adds exactly one cell for the value at the address, or calls w.rejectValue.
type encodeFunc func(w *rowWriter, value unsafe.Pointer)

// A rowWriter converts rows on one goroutine.
type rowWriter struct {
	layout  *rowLayout
	builder *record.Builder
	// rowNumber counts from 1, and is that of the current or the previous row.
	rowNumber int64
	// err is the error of the current field.
	err error
	// scratch is for an encodeFunc's temporary use.
	scratch []byte
	// While isCapturing is set, a cell goes to captured instead of builder.
	isCapturing, isCapturedNull bool
	captured                    []byte
}

// writeRow adds the row at the address, which is that of a struct or of a pointer to one.
func (w *rowWriter) writeRow(row unsafe.Pointer) error {
	w.rowNumber++
	if w.layout.isPointer {
		row = *(*unsafe.Pointer)(row)
		if row == nil {
			return driver.NewSourceError(driver.CodeUnknown, "row %d is a nil pointer", w.rowNumber)
		}
	}
	w.builder.BeginRow()
	for i, f := range w.layout.fields {
		f.encode(w, unsafe.Add(row, f.offset))
		if w.err != nil {
			return w.completeError(w.layout.columns[i].Name)
		}
	}
	return w.builder.EndRow()
}

// rejectValue fails the export with a *driver.ValueError.
func (w *rowWriter) rejectValue(text []byte, reason string) {
	valueError := driver.NewValueError("", w.rowNumber, text, reason)
	valueError.Hint = "correct the value, or change the field's tag"
	w.err = valueError
}

func (w *rowWriter) completeError(column string) error {
	if valueError, ok := w.err.(*driver.ValueError); ok { //nolint:errorlint // rejectValue does not wrap it
		valueError.Column = column
	}
	return w.err
}

// addCell returns a cell of size bytes to fill.
func (w *rowWriter) addCell(size int) []byte {
	if w.isCapturing {
		w.captured = append(w.captured[:0], make([]byte, size)...)
		return w.captured
	}
	return w.builder.AddCell(size)
}

func (w *rowWriter) addNull() {
	if w.isCapturing {
		w.isCapturedNull = true
	} else {
		w.builder.AddNull()
	}
}

func addBytes[S string | []byte](w *rowWriter, value S) {
	if err := w.builder.CheckCellSize(len(value)); err != nil {
		w.err = err
		return
	}
	copy(w.addCell(len(value)), value)
}

func encodeString(w *rowWriter, value unsafe.Pointer) { addBytes(w, *(*string)(value)) }

func encodeBytes(w *rowWriter, value unsafe.Pointer) {
	if bytes := *(*[]byte)(value); bytes != nil {
		addBytes(w, bytes)
	} else {
		w.addNull()
	}
}

func encodeBool(w *rowWriter, value unsafe.Pointer) {
	cell := w.addCell(1)
	cell[0] = 'f'
	if *(*bool)(value) {
		cell[0] = 't'
	}
}

func encodeInt16[T int8 | uint8 | int16](w *rowWriter, value unsafe.Pointer) {
	binary.BigEndian.PutUint16(w.addCell(2), uint16(*(*T)(value)))
}

// encodeInt32 also encodes a float32, whose bits it reads as an int32.
func encodeInt32[T uint16 | int32](w *rowWriter, value unsafe.Pointer) {
	binary.BigEndian.PutUint32(w.addCell(4), uint32(*(*T)(value)))
}

// encodeInt64 also encodes a uint64 and a float64, whose bits it reads as an int64.
func encodeInt64[T int | uint | uint32 | int64](w *rowWriter, value unsafe.Pointer) {
	binary.BigEndian.PutUint64(w.addCell(8), uint64(*(*T)(value)))
}

// newPointerEncoder returns the encoder of a pointer, which is NULL if nil, to target's struct or value.
func newPointerEncoder(target field) encodeFunc {
	return func(w *rowWriter, value unsafe.Pointer) {
		if pointer := *(*unsafe.Pointer)(value); pointer != nil {
			target.encode(w, unsafe.Add(pointer, target.offset))
		} else {
			w.addNull()
		}
	}
}

// newNullableEncoder returns the encoder of a struct such as sql.NullString.
func newNullableEncoder(target field, validOffset uintptr) encodeFunc {
	return func(w *rowWriter, value unsafe.Pointer) {
		if *(*bool)(unsafe.Add(value, validOffset)) {
			target.encode(w, unsafe.Add(value, target.offset))
		} else {
			w.addNull()
		}
	}
}

// newTextCodec returns the codec that writes the text of original's cells.
func newTextCodec(original codec) codec {
	format := pgtext.GetFormatter(original.cellType)
	return newStaticCodec(record.Text, func(w *rowWriter, value unsafe.Pointer) {
		w.isCapturing, w.isCapturedNull = true, false
		original.encode(w, value)
		w.isCapturing = false
		switch {
		case w.err != nil:
		case w.isCapturedNull:
			w.addNull()
		default:
			w.scratch = format(w.scratch[:0], w.captured)
			addBytes(w, w.scratch)
		}
	})
}
