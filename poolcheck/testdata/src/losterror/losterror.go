// Package losterror has deferred calls whose errors are lost, and similar negative cases.
package losterror

import (
	"bufio"
	"errors"
	"fmt"
	"io"
)

func flush(w *bufio.Writer) error {
	var err error
	defer func() {
		err = w.Flush() // want `the error from the deferred w.Flush is lost: err, declared on line 12, is not a named result`
	}()
	return err
}

func flushOK(w *bufio.Writer) (err error) {
	defer func() { err = w.Flush() }()
	return nil
}

func propagated(c io.WriteCloser) error {
	_, err := c.Write(nil)
	defer func() {
		if closeErr := c.Close(); err == nil {
			err = fmt.Errorf("closing: %w", closeErr) // want `deferred c.Close is lost`
		}
	}()
	return err
}

func shadowed(open func() (io.Closer, error)) (err error) {
	if c, err := open(); err == nil {
		defer func() { err = errors.Join(err, c.Close()) }() // want `lost`
	}
	return err
}

func shadowedInside(c io.Closer) (err error) {
	defer func() {
		if err := c.Close(); err != nil {
			err = fmt.Errorf("closing: %w", err) // want `lost`
		}
	}()
	return nil
}

func handledOK(c io.Closer) {
	var err error
	defer func() {
		if err = c.Close(); err != nil {
			fmt.Println(err)
		}
	}()
}

func readByEarlierDeferOK(c io.Closer) {
	var err error
	defer func() { fmt.Println(err) }()
	defer func() { err = c.Close() }()
}

func readByLaterDefer(c io.Closer) {
	var err error
	defer func() { err = c.Close() }() // want `lost`
	defer func() { fmt.Println(err) }()
}

func outerVariableOK(c io.Closer) error {
	var err error
	func() {
		defer func() { err = c.Close() }()
	}()
	return err
}

func pointerOK(c io.Closer, report func(*error), out *error) {
	var err error
	defer report(&err)
	defer func() { err = c.Close() }()
	defer func() { *out = c.Close() }()
	defer func() { _ = c.Close() }()
}
