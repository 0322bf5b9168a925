package jsonio

import (
	"bufio"
	"bytes"
	jsonv2 "encoding/json/v2"
	"fmt"
	"io"
	"iter"
	"reflect"
	"slices"

	"github.com/millrace/millrace/compress"
	"github.com/millrace/millrace/pool"
)

// A LineError is an error at one line of a JSON Lines stream.
type LineError struct {
	Line int64 // starts at 1, and counts blank lines
	Err  error
}

// Error returns the line number and the text of Err.
func (e *LineError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }

// Unwrap returns Err.
func (e *LineError) Unwrap() error { return e.Err }

// ReadLines returns a single-use iterator over the JSON Lines in r. It decodes on
// all cores in bounded memory, and yields new values in input order. It detects
// gzip and zstd, skips blank lines and a byte order mark, and accepts CRLF. Lines
// are decoded by the rules of encoding/json/v2, so names are case-sensitive.
//
// Every error is a [*LineError] and comes with the zero T. Iteration can continue
// after a line that fails to decode. It ends after a read error, or a line longer
// than the limit, which is [DefaultLineLimit] by default.
//
// The iterator reads ahead. It reads r only on the calling goroutine, and leaves no
// goroutine running when the loop ends. Unmarshal methods are called concurrently.
func ReadLines[T any](r io.Reader, options ...Option) iter.Seq2[T, error] {
	config := newDecodeConfig(DefaultLineLimit, strictRules, options)
	return func(yield func(T, error) bool) {
		source := &lineSource{reader: r}
		buffered := bufio.NewReaderSize(source, lineReadSize/2)
		var input io.Reader = buffered
		if format := detectCompression(buffered); format != uncompressed {
			// The total size needs no limit, because memory use does not depend on it.
			decompressor := compress.NewReader(buffered, format, compress.Limit(compress.NoLimit))
			defer decompressor.Close()
			input = decompressor
		}
		reader := &lineReader[T]{
			config:     config,
			mayRetain:  config.mustCopyInput(reflect.TypeFor[T]()),
			yield:      yield,
			lineNumber: 1,
		}
		reader.queue = newTaskQueue(reader.decodeBatch)
		defer reader.queue.discardAll()
		reader.readAll(input, source)
	}
}

const (
	lineReadSize = 256 << 10
	// A batch ends at either limit. The line count bounds the memory of decoded values.
	maxBatchSize  = 32 << 10
	maxBatchLines = 1024
	// maxQueuedSize bounds the input in flight when lines are much longer than a batch.
	maxQueuedSize = 32 << 20
)

// A decodeBatch is a run of consecutive lines and the result of decoding them.
type decodeBatch[T any] struct {
	text      []byte
	firstLine int64
	lineCount int
	results   []decodeResult[T]
}

type decodeResult[T any] struct {
	value T
	err   error
}

// A lineReader is the state of one ReadLines iteration. Its methods that return a
// bool return false once the iteration has ended.
type lineReader[T any] struct {
	config     decodeConfig
	mayRetain  bool // decoded values may alias their input
	yield      func(T, error) bool
	queue      *taskQueue[decodeBatch[T]]
	queuedSize int
	lineNumber int64 // of the first line that is not yet queued
}

func (r *lineReader[T]) readAll(input io.Reader, source *lineSource) {
	buffer := pool.Get(lineReadSize) // between reads, it holds one incomplete line
	defer buffer.Release()
	for {
		buffer.Grow(lineReadSize / 2)
		available := buffer.AvailableBuffer()
		n, err := input.Read(available[:min(cap(available), lineReadSize)])
		completeSize := 0
		if index := bytes.LastIndexByte(available[:n], '\n'); index >= 0 {
			completeSize = buffer.Len() + index + 1
		}
		_, _ = buffer.Write(available[:n])
		text := buffer.Bytes()
		if err == io.EOF {
			completeSize = len(text) // the last line needs no terminator
		}
		if !r.queueLines(text[:completeSize]) {
			return
		}
		if completeSize > 0 {
			buffer.Truncate(copy(text, text[completeSize:]))
		}
		switch {
		case err == io.EOF:
			r.yieldAll()
			return
		case r.exceedsLimit(trimByteOrderMark(buffer.Bytes())):
			r.yieldFinalError(newTooLargeError(r.config.limit))
			return
		case err != nil:
			r.yieldFinalError(err)
			return
		}
		// Values must not wait in the queue while a live stream is idle.
		if source.mayBlock && !r.yieldAll() {
			return
		}
	}
}

// exceedsLimit reports whether line is too long, not counting its terminator.
func (r *lineReader[T]) exceedsLimit(line []byte) bool {
	return int64(len(line)) > r.config.limit && int64(len(trimLineEnd(line))) > r.config.limit
}

func trimLineEnd(line []byte) []byte {
	return bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
}

// queueLines splits text, which holds only complete lines, into batches and starts decoding them.
func (r *lineReader[T]) queueLines(text []byte) bool {
	if r.lineNumber == 1 {
		text = trimByteOrderMark(text)
	}
	// A short read is split further, so that it still occupies several cores.
	batchSize := min(maxBatchSize, max(len(text)/4, maxBatchSize/8))
	size, lineCount := 0, 0
	for line := range bytes.Lines(text) {
		if r.exceedsLimit(line) {
			if r.queueBatch(text[:size], lineCount) {
				r.yieldFinalError(newTooLargeError(r.config.limit))
			}
			return false
		}
		size += len(line)
		lineCount++
		if size >= batchSize || lineCount == maxBatchLines {
			if !r.queueBatch(text[:size], lineCount) {
				return false
			}
			text, size, lineCount = text[size:], 0, 0
		}
	}
	return r.queueBatch(text, lineCount)
}

func (r *lineReader[T]) queueBatch(text []byte, lineCount int) bool {
	if lineCount == 0 {
		return true
	}
	for r.queue.isFull() || r.queuedSize > maxQueuedSize {
		if !r.yieldOldestBatch() {
			return false
		}
	}
	batch := r.queue.getNextTask()
	batch.text = append(batch.text[:0], text...)
	batch.firstLine, batch.lineCount = r.lineNumber, lineCount
	r.lineNumber += int64(lineCount)
	r.queuedSize += len(text)
	r.queue.startNextTask()
	return true
}

// decodeBatch runs on a worker goroutine.
func (r *lineReader[T]) decodeBatch(batch *decodeBatch[T]) {
	batch.results = slices.Grow(batch.results[:0], batch.lineCount)
	lineNumber := batch.firstLine - 1
	for line := range bytes.Lines(batch.text) {
		lineNumber++
		line = bytes.TrimRight(line, jsonWhitespace)
		if len(line) == 0 {
			continue
		}
		batch.results = append(batch.results, decodeResult[T]{})
		result := &batch.results[len(batch.results)-1]
		if err := jsonv2.Unmarshal(slices.Clip(line), &result.value, r.config.rules...); err != nil {
			*result = decodeResult[T]{err: &LineError{Line: lineNumber, Err: err}}
		}
	}
}

func (r *lineReader[T]) yieldOldestBatch() bool {
	batch := r.queue.waitForOldest()
	for i := range batch.results {
		if !r.yield(batch.results[i].value, batch.results[i].err) {
			return false
		}
	}
	clear(batch.results)
	r.queuedSize -= len(batch.text)
	// The text is not reused if a value may alias it, or if a long line has enlarged it.
	if r.mayRetain || cap(batch.text) > 4*maxBatchSize {
		batch.text = nil
	}
	return true
}

func (r *lineReader[T]) yieldAll() bool {
	for !r.queue.isEmpty() {
		if !r.yieldOldestBatch() {
			return false
		}
	}
	return true
}

// yieldFinalError yields the queued values, and then err at the line that follows them.
func (r *lineReader[T]) yieldFinalError(err error) {
	if r.yieldAll() {
		var zero T
		r.yield(zero, &LineError{Line: r.lineNumber, Err: err})
	}
}
