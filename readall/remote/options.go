package remote

import "math"

// An Option adjusts one download. The zero Option changes nothing.
type Option struct{ apply func(*options) }

type options struct {
	limit       int64
	connections int
	cacheSize   int64
}

// Limit makes a download fail with [readall.ErrTooLarge] if the object's actual or
// declared size exceeds n bytes. By default there is no limit.
func Limit(n int64) Option {
	return Option{func(o *options) { o.limit = max(n, 0) }}
}

// Connections sets the maximum number of concurrent requests. The default is 8, and
// n is clamped to the range 1 to 256.
func Connections(n int) Option {
	return Option{func(o *options) { o.connections = min(max(n, 1), 256) }}
}

// CacheSize sets how many bytes a [ReaderAt] caches. The default is 64 MiB, and
// the minimum 2 MiB. [Get] and [Open] ignore it.
func CacheSize(n int64) Option {
	return Option{func(o *options) { o.cacheSize = max(n, minCacheSize) }}
}

func mergeOptions(opts []Option) options {
	merged := options{limit: math.MaxInt64, connections: 8, cacheSize: defaultCacheSize}
	for _, o := range opts {
		if o.apply != nil {
			o.apply(&merged)
		}
	}
	return merged
}
