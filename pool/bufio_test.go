package pool_test

import (
	"bufio"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/millrace/millrace/pool"
)

func TestWithWriter_JoinsErrors(t *testing.T) {
	errCallback := errors.New("callback")
	for _, c := range []struct {
		remaining         int
		callbackErr       error
		written, expected string
	}{
		{2, nil, "ab", "injected"},
		{2, errCallback, "ab", "callback\ninjected"},
		{2, errInjected, "ab", "injected"},
		{9, errCallback, "abcd", "callback"},
	} {
		w := &shortWriter{remaining: c.remaining}
		err := pool.WithWriter(w, func(bw *bufio.Writer) error {
			_, _ = bw.WriteString("abcd")
			return c.callbackErr
		})
		if err == nil || err.Error() != c.expected || string(w.actual) != c.written {
			t.Errorf("%+v: wrote %q with error %v", c, w.actual, err)
		}
	}
}

func TestWithReader_DiscardsPreviousInput(t *testing.T) {
	for _, expected := range []string{"one\n", "two\n"} {
		var actual string
		err := pool.WithReader(strings.NewReader(expected+"unread"), func(br *bufio.Reader) error {
			actual, _ = br.ReadString('\n')
			return io.ErrNoProgress
		})
		if actual != expected || !errors.Is(err, io.ErrNoProgress) {
			t.Errorf("actual %q, %v; expected %q", actual, err, expected)
		}
	}
}
