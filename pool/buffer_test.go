package pool_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/millrace/millrace/pool"
)

var errInjected = errors.New("injected")

// capturePanic returns the text of f's panic, or "".
func capturePanic(f func()) (text string) {
	defer func() {
		if v := recover(); v != nil {
			text = fmt.Sprint(v)
		}
	}()
	f()
	return ""
}

// replayScript runs a script of calls, two bytes each, on a Buffer and on a bytes.Buffer.
func replayScript(t *testing.T, script []byte) {
	actual, expected := pool.Get(0), new(bytes.Buffer)
	defer actual.Release()
	for i := 0; i+1 < len(script) && expected.Len() < 1<<18; i += 2 {
		arg := script[i+1]
		n := int(arg) * int(arg) / 4
		data := bytes.Repeat([]byte{byte(i), arg, 'x'}, n)[:n]
		for _, b := range []interface {
			io.Writer
			io.StringWriter
			io.ByteWriter
			io.ReaderFrom
			io.WriterTo
			WriteRune(rune) (int, error)
			AvailableBuffer() []byte
			Bytes() []byte
			Truncate(int)
			Grow(int)
			Reset()
		}{actual, expected} {
			switch script[i] % 11 {
			case 0:
				_, _ = b.Write(data)
			case 1:
				_, _ = b.WriteString(string(data))
			case 2:
				_ = b.WriteByte(arg)
			case 3:
				_, _ = b.WriteRune(rune(n*70 - 1))
			case 4:
				_, _ = b.Write(append(b.AvailableBuffer(), data...))
			case 5:
				_, _ = b.Write(b.Bytes())
			case 6:
				_, _ = b.ReadFrom(iotest.HalfReader(bytes.NewReader(data)))
			case 7:
				b.Truncate(min(n, len(b.Bytes())))
			case 8:
				b.Grow(n)
			case 9:
				_, _ = b.WriteTo(&shortWriter{remaining: n})
			case 10:
				b.Reset()
			}
		}
		if !bytes.Equal(actual.Bytes(), expected.Bytes()) || actual.Len()+actual.Available() != actual.Cap() {
			t.Fatalf("call %d of %v: Buffer holds %d bytes that differ from bytes.Buffer's %d",
				i/2, script, actual.Len(), expected.Len())
		}
	}
}

func TestBuffer_MatchesBytesBuffer(t *testing.T) {
	pool.CheckLeaks(t)
	random := rand.NewChaCha8([32]byte{})
	for range 100 {
		script := make([]byte, 60)
		_, _ = random.Read(script)
		replayScript(t, script)
	}
}

func FuzzBuffer(f *testing.F) {
	f.Add([]byte{0, 128, 5, 0, 5, 0, 6, 255, 9, 20})
	f.Fuzz(replayScript)
}

type shortWriter struct {
	remaining int
	actual    []byte
}

func (w *shortWriter) Write(p []byte) (int, error) {
	n := min(len(p), w.remaining)
	w.remaining -= n
	w.actual = append(w.actual, p[:n]...)
	if n < len(p) {
		return n, errInjected
	}
	return n, nil
}

func TestGet_Capacity(t *testing.T) {
	for hint, expected := range map[int]int{
		-1: 4096, 0: 4096, 4096: 4096, 4097: 8192,
		1 << 16: 1 << 16, 1<<16 + 1: 1 << 17, 1 << 24: 1 << 24, 1<<26 + 1: 1<<26 + 1,
	} {
		b := pool.Get(hint)
		if b.Len() != 0 || b.Cap() != expected {
			t.Errorf("Get(%d) has length %d and capacity %d, expected 0 and %d", hint, b.Len(), b.Cap(), expected)
		}
		b.Release()
	}
}

func TestGet_LargeBlockIsNotRetained(t *testing.T) {
	b := pool.Get(0)
	_, _ = b.Write(make([]byte, 1<<20))
	b.Release()
	b = pool.Get(0)
	defer b.Release()
	if b.Cap() != 4096 {
		t.Errorf("capacity is %d", b.Cap())
	}
}

func TestBuffer_ReadFrom(t *testing.T) {
	data := strings.Repeat("12345678", 1<<13)
	b := pool.Get(len(data))
	defer b.Release()
	n, err := b.ReadFrom(strings.NewReader(data))
	if int(n) != len(data) || err != nil || b.Cap() != len(data) {
		t.Errorf("an exact fit read %d bytes into %d: %v", n, b.Cap(), err)
	}
	n, err = b.ReadFrom(io.MultiReader(strings.NewReader("tail"), iotest.ErrReader(errInjected)))
	if n != 4 || !errors.Is(err, errInjected) || b.String() != data+"tail" {
		t.Errorf("a failing reader returned %d, %v", n, err)
	}
}

func TestBuffer_MisusePanics(t *testing.T) {
	for expected, misuse := range map[string]func(*pool.Buffer){
		"negative":              func(b *pool.Buffer) { b.Grow(-1) },
		"too large":             func(b *pool.Buffer) { b.Grow(math.MaxInt) },
		"out of range":          func(b *pool.Buffer) { b.Truncate(2) },
		"did not come from Get": func(*pool.Buffer) { _ = new(pool.Buffer).WriteByte(0) },
		"release": func(*pool.Buffer) {
			releases := slices.Repeat([]func(){pool.Get(0).Release}, 2)
			for _, release := range releases {
				release()
			}
		},
	} {
		b := pool.Get(0)
		_ = b.WriteByte(0)
		if actual := capturePanic(func() { misuse(b) }); !strings.Contains(actual, expected) {
			t.Errorf("panic is %q, expected %q", actual, expected)
		}
		b.Release()
	}
}

func TestBuild_ReturnsCopy(t *testing.T) {
	pool.CheckLeaks(t)
	var wg sync.WaitGroup
	results := make([][]byte, 32)
	for i := range results {
		wg.Go(func() {
			results[i], _ = pool.Build(func(b *pool.Buffer) error {
				_, err := b.Write(bytes.Repeat([]byte{byte(i)}, i*500))
				return err
			})
		})
	}
	wg.Wait()
	for i, actual := range results {
		if !bytes.Equal(actual, bytes.Repeat([]byte{byte(i)}, i*500)) {
			t.Errorf("result %d was overwritten", i)
		}
	}
	actual, err := pool.Build(func(b *pool.Buffer) error { return errors.Join(b.WriteByte(1), errInjected) })
	if actual != nil || !errors.Is(err, errInjected) {
		t.Errorf("a failed Build returned %v, %v", actual, err)
	}
}
