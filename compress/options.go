package compress

import (
	"cmp"
	"math"
	"strconv"
)

// A Format is a compressed format. Every function here panics if it is given a
// Format or a [Level] that is not one of the package's constants.
type Format int

const (
	// Gzip is the format of RFC 1952, and of .gz files.
	Gzip Format = iota + 1
	// Zstd is the format of RFC 8878, and of .zst files.
	Zstd
	// Deflate is the raw stream of RFC 1951, as a zip entry holds it. It has no
	// checksum, and is not HTTP's "deflate" coding.
	Deflate
)

// String returns "gzip", "zstd" or "deflate".
func (f Format) String() string {
	switch f {
	case Gzip:
		return "gzip"
	case Zstd:
		return "zstd"
	case Deflate:
		return "deflate"
	}
	return "Format(" + strconv.Itoa(int(f)) + ")"
}

func (f Format) validate() {
	if f < Gzip || f > Deflate {
		panic("compress: unknown " + f.String())
	}
}

// A Level trades speed for size, in every format.
type Level int

// The levels, from the fastest to the smallest output. Default defers to the API
// that receives the Level; in this package it means Balanced.
const (
	Default Level = iota
	Fastest
	Balanced
	Better
	Best
)

const levelCount = Best - Fastest + 1

// A WriteOption adjusts compression. The zero WriteOption selects the defaults.
type WriteOption struct{ level Level }

// WithLevel compresses at the given level in place of [Balanced].
func WithLevel(level Level) WriteOption { return WriteOption{level: level} }

func getLevel(opts []WriteOption) Level {
	level := Balanced
	for _, o := range opts {
		level = cmp.Or(o.level, Balanced)
	}
	if level < Fastest || level > Best {
		panic("compress: unknown Level(" + strconv.Itoa(int(level)) + ")")
	}
	return level
}

const (
	// DefaultLimit is the maximum decompressed size unless [Limit] overrides it. A few
	// kilobytes of malicious input can expand to gigabytes.
	DefaultLimit = 256 << 20
	// NoLimit is the argument to [Limit] that lets trusted input expand to any size.
	NoLimit int64 = math.MaxInt64
)

// A ReadOption adjusts decompression. The zero ReadOption changes nothing.
type ReadOption struct {
	limit    int64
	hasLimit bool
}

// Limit makes decompression fail with [ErrTooLarge] if the output would exceed n
// bytes. It also bounds the window size that a zstd stream may require, though 8 MiB
// is always allowed.
func Limit(n int64) ReadOption { return ReadOption{limit: max(n, 0), hasLimit: true} }

func getLimit(opts []ReadOption) int64 {
	limit := int64(DefaultLimit)
	for _, o := range opts {
		if o.hasLimit {
			limit = o.limit
		}
	}
	return limit
}
