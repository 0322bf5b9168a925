package compress

import (
	"io"
	"runtime"

	"github.com/klauspost/compress/zstd"

	"github.com/millrace/millrace/pool"
)

// The library gives each goroutine four windows of input at a time, so the window
// determines memory use. All are below the 8 MiB that browsers accept.
var zstdLevels = [levelCount]struct {
	speed  zstd.EncoderLevel
	window int
}{
	{zstd.SpeedFastest, 256 << 10},
	{zstd.SpeedDefault, 512 << 10},
	{zstd.SpeedBetterCompression, 1 << 20},
	{zstd.SpeedBestCompression, 2 << 20},
}

func getZstdChunkSize(level Level) int { return 4 * zstdLevels[level-Fastest].window }

func newZstdEncoder(level Level, concurrency int) *zstd.Encoder {
	l := zstdLevels[level-Fastest]
	return mustSucceed(zstd.NewWriter(nil,
		zstd.WithEncoderLevel(l.speed),
		zstd.WithWindowSize(l.window),
		zstd.WithAllLitEntropyCompression(true), // digits and hex have few repeats, yet shrink by half
		zstd.WithEncoderConcurrency(concurrency),
		zstd.WithConcurrentBlocks(true),
	))
}

// A zstdStream is an encoder and the settings that it was made with.
type zstdStream struct {
	*zstd.Encoder
	level       Level
	concurrency int
}

var serialZstd, parallelZstd [levelCount]pool.Pool[zstdStream]

func appendZstd(dst, src []byte, level Level) []byte {
	idle := &serialZstd[level-Fastest]
	s := idle.Get()
	if s.Encoder == nil {
		s.Encoder = newZstdEncoder(level, 1)
	}
	dst = s.EncodeAll(src, dst)
	idle.Put(s)
	return dst
}

// acquireZstdStream starts a frame, whose header declares size unless it is
// negative.
func acquireZstdStream(dst io.Writer, level Level, size int64) *zstdStream {
	s := parallelZstd[level-Fastest].Get()
	// With a concurrency of 1, the library would not split the input into chunks, and
	// its output would differ.
	if concurrency := max(2, runtime.GOMAXPROCS(0)); s.concurrency != concurrency {
		*s = zstdStream{Encoder: newZstdEncoder(level, concurrency), level: level, concurrency: concurrency}
	}
	s.ResetContentSize(dst, size)
	return s
}

func (s *zstdStream) release() {
	s.Reset(nil) // waits for the encoder's goroutines, and writes no trailer
	parallelZstd[s.level-Fastest].Put(s)
}
