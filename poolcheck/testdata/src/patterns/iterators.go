package patterns

import (
	"bytes"
	"iter"
	"slices"
	"strings"
)

func returnedIterator() iter.Seq[[]byte] {
	buf := get()
	defer pool.Put(buf)
	return bytes.Lines(buf.Bytes()) // want `returned`
}

func returnedIteratorOK() iter.Seq[string] {
	buf := get()
	defer pool.Put(buf)
	return strings.Lines(buf.String())
}

func appendedLines() (lines [][]byte) {
	buf := get()
	defer pool.Put(buf)
	for line := range bytes.Lines(buf.Bytes()) {
		lines = append(lines, line)
	}
	return lines // want `returned`
}

func appendedLinesOK() (lines [][]byte) {
	buf := get()
	defer pool.Put(buf)
	for line := range bytes.Lines(buf.Bytes()) {
		lines = append(lines, bytes.Clone(line))
	}
	return lines
}

func firstField() []byte {
	buf := get()
	defer pool.Put(buf)
	for field := range bytes.FieldsSeq(buf.Bytes()) {
		return field // want `returned`
	}
	return nil
}

func iteratedAfterRelease() (count int) {
	buf := get()
	lines := bytes.Lines(buf.Bytes())
	pool.Put(buf)
	for range lines { // want `used after`
		count++
	}
	return count
}

func collected() [][]byte {
	buf := get()
	defer pool.Put(buf)
	return slices.Collect(bytes.SplitSeq(buf.Bytes(), []byte(","))) // want `returned`
}

func collectedCopiesOK() []string {
	buf := get()
	defer pool.Put(buf)
	return slices.Collect(func(yield func(string) bool) { yield(buf.String()) })
}
