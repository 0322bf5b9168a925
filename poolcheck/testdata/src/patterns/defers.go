package patterns

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
)

func deferredClosure() []byte {
	buf := get()
	defer func() {
		buf.Reset()
		pool.Put(buf)
	}()
	return buf.Bytes() // want `returned, but the deferred pool.Put`
}

func namedResult() (out []byte) {
	buf := get()
	defer pool.Put(buf)
	out = buf.Bytes()
	return // want `returned`
}

func namedResultOK() (out []byte) {
	buf := get()
	defer pool.Put(buf)
	defer func() { out = bytes.Clone(out) }()
	return buf.Bytes()
}

func copiedByLaterDefer() (out []byte) {
	buf := get()
	defer func() { out = bytes.Clone(out) }() // want `used by a deferred call`
	defer pool.Put(buf)
	return buf.Bytes()
}

func onErrorOK(r io.Reader) (_ []byte, err error) {
	buf := get()
	defer func() {
		if err != nil {
			pool.Put(buf)
		}
	}()
	if _, err := buf.ReadFrom(r); err != nil {
		return nil, err
	}
	return buf.Bytes(), nil
}

func onError(r io.Reader) (_ []byte, err error) {
	buf := get()
	defer func() {
		if err != nil {
			pool.Put(buf)
		}
	}()
	_, err = buf.ReadFrom(r)
	return buf.Bytes(), err // want `returned`
}

func flagOK(failed bool) (*bytes.Buffer, error) {
	buf, keep := get(), false
	defer func() {
		if !keep {
			pool.Put(buf)
		}
	}()
	if failed {
		return nil, errors.New("failed")
	}
	keep = true
	return buf, nil
}

func onPanicOK() []byte {
	buf := get()
	defer func() {
		if recover() != nil {
			pool.Put(buf)
		}
	}()
	return buf.Bytes()
}

func argumentEvaluatedAtDeferOK() []byte {
	buf := get()
	defer pool.Put(buf)
	buf = new(bytes.Buffer)
	return buf.Bytes()
}

func closeAfterPut(w io.Writer) {
	z := pool.Get().(*gzip.Writer)
	z.Reset(w)
	defer z.Close() // want `used by a deferred call, which runs after pool.Put`
	pool.Put(z)
}

func wrongOrder() {
	z := pool.Get().(*gzip.Writer)
	defer z.Close() // want `used by a deferred call, which runs after the deferred pool.Put`
	defer pool.Put(z)
}

func rightOrderOK() {
	z := pool.Get().(*gzip.Writer)
	defer pool.Put(z)
	defer z.Close()
}

func flushIntoReleased() {
	buf := get()
	w := bufio.NewWriter(buf)
	defer w.Flush() // want `used by a deferred call`
	w.WriteString("x")
	pool.Put(buf)
}

func closedAlreadyOK() {
	buf := get()
	z := gzip.NewWriter(buf)
	defer z.Close()
	z.Close()
	pool.Put(buf)
}

func deferredAndDirect(failed bool) {
	buf := get()
	defer pool.Put(buf) // want `released twice`
	if failed {
		pool.Put(buf)
	}
}

func deferredInLoopOK(n int) {
	for range n {
		buf := get()
		defer pool.Put(buf)
		buf.Reset()
	}
}

func localClosure() {
	buf := get()
	done := func() { pool.Put(buf) }
	done()
	buf.Reset() // want `used after`
}

func returnedClosure() func() int {
	buf := get()
	defer pool.Put(buf)
	return func() int { return buf.Len() } // want `used after`
}

func returnedClosureOK() func() int {
	buf := get()
	defer pool.Put(buf)
	n := buf.Len()
	return func() int { return n }
}
