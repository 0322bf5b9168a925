package jsonio

import (
	"io"
	"reflect"
)

const (
	lineFlushSize = 64 << 10
	// encodeBatchSize is the output size that WriteAll aims for in one batch.
	encodeBatchSize = 128 << 10
	// maxEncodeBatchSize stops a batch whose values are much larger than estimated.
	maxEncodeBatchSize = 4 * encodeBatchSize
)

// A LineWriter writes values as JSON Lines. Each line holds the bytes that [Append]
// produces for a pointer to the value. Output is buffered until [LineWriter.Flush].
//
// No method retains a value after it returns, so the caller may reuse its slices
// and maps. The first error is a [*LineError] if a value failed to encode, and
// every later call returns it. A LineWriter is not safe for concurrent use.
type LineWriter[T any] struct {
	output    io.Writer
	plan      *plan
	buffer    []byte
	current   T     // gives Write's argument an address without allocating
	lineCount int64 // lines encoded so far
	encodeErr error
	writeErr  error
	queue     *taskQueue[encodeBatch[T]]
}

// NewLineWriter returns a LineWriter that writes to w. For compressed output, pass a compress.Writer.
func NewLineWriter[T any](w io.Writer) *LineWriter[T] {
	return &LineWriter[T]{output: w, plan: getPlan(reflect.TypeFor[*T]())}
}

// Write encodes one value on the calling goroutine.
func (w *LineWriter[T]) Write(value T) error {
	w.current = value
	w.writeValue(&w.current)
	var zero T
	w.current = zero
	return w.getError()
}

// WriteAll encodes values on all cores in bounded memory, and writes them in order.
// Marshal methods are called concurrently.
func (w *LineWriter[T]) WriteAll(values []T) error {
	// The first lines are encoded serially, which suits a short slice and estimates the line size.
	sampleSize, sampleCount := 0, 0
	for ; sampleCount < len(values) && sampleSize < lineFlushSize/4 && w.getError() == nil; sampleCount++ {
		sampleSize += w.writeValue(&values[sampleCount])
	}
	if sampleCount < len(values) && w.getError() == nil {
		w.writeConcurrently(values[sampleCount:], sampleSize/sampleCount)
	}
	return w.getError()
}

// Flush writes the buffered lines. After an encoding error, it writes the lines
// that precede the failed value. It does not flush or close the underlying writer.
func (w *LineWriter[T]) Flush() error {
	w.flushBuffer()
	return w.getError()
}

func (w *LineWriter[T]) getError() error {
	if w.writeErr != nil {
		return w.writeErr
	}
	return w.encodeErr
}

// writeValue buffers one line and returns its size.
func (w *LineWriter[T]) writeValue(value *T) int {
	if w.getError() != nil {
		return 0
	}
	encoded, err := w.plan.appendRoot(w.buffer, value)
	if err != nil {
		w.encodeErr = &LineError{Line: w.lineCount + 1, Err: err}
		return 0
	}
	size := len(encoded) + 1 - len(w.buffer)
	w.buffer = append(encoded, '\n')
	w.lineCount++
	if len(w.buffer) >= lineFlushSize {
		w.flushBuffer()
	}
	return size
}

func (w *LineWriter[T]) flushBuffer() { w.buffer = w.writeText(w.buffer) }

// writeText writes text, and returns an empty buffer to use in its place.
func (w *LineWriter[T]) writeText(text []byte) []byte {
	if len(text) > 0 && w.writeErr == nil {
		n, err := w.output.Write(text)
		if err == nil && n < len(text) {
			err = io.ErrShortWrite
		}
		w.writeErr = err
	}
	if cap(text) > 2*maxEncodeBatchSize {
		return nil
	}
	return text[:0]
}

// An encodeBatch is a run of consecutive values and the result of encoding them.
type encodeBatch[T any] struct {
	values       []T
	text         []byte
	encodedCount int
	err          error // of values[encodedCount]
}

// encodeBatch runs on a worker goroutine.
func (w *LineWriter[T]) encodeBatch(batch *encodeBatch[T]) {
	text, count := batch.text, 0
	var err error
	for ; count < len(batch.values) && len(text) < maxEncodeBatchSize; count++ {
		text, err = w.plan.appendRoot(text, &batch.values[count])
		if err != nil {
			break
		}
		text = append(text, '\n')
	}
	batch.text, batch.encodedCount, batch.err = text, count, err
}

// writeConcurrently writes values, whose lines are estimated at lineSize bytes each.
func (w *LineWriter[T]) writeConcurrently(values []T, lineSize int) {
	if w.queue == nil {
		w.queue = newTaskQueue(w.encodeBatch)
	}
	defer w.queue.discardAll()
	maxBatchLength := max(len(values)/len(w.queue.slots), lineFlushSize/4/lineSize)
	for w.getError() == nil && (len(values) > 0 || !w.queue.isEmpty()) {
		if len(values) > 0 && !w.queue.isFull() {
			length := min(len(values), max(1, min(encodeBatchSize/lineSize, maxBatchLength)))
			batch := w.queue.getNextTask()
			batch.values, batch.text = values[:length], batch.text[:0]
			values = values[length:]
			w.queue.startNextTask()
			continue
		}
		batch := w.queue.waitForOldest()
		if batch.encodedCount > 0 {
			lineSize = len(batch.text) / batch.encodedCount
		}
		w.writeBatch(batch)
	}
}

func (w *LineWriter[T]) writeBatch(batch *encodeBatch[T]) {
	w.flushBuffer()
	batch.text = w.writeText(batch.text)
	w.lineCount += int64(batch.encodedCount)
	if batch.err != nil {
		w.encodeErr = &LineError{Line: w.lineCount + 1, Err: batch.err}
	}
	for i := batch.encodedCount; i < len(batch.values); i++ {
		w.writeValue(&batch.values[i])
	}
	batch.values = nil
}
