package readall

import (
	"math"

	"github.com/millrace/millrace/internal/sizelimit"
)

// ErrTooLarge is the error, wrapped, for a source that is longer than the [Limit].
// It is the same value as the ErrTooLarge of every other package in this module.
var ErrTooLarge = sizelimit.ErrTooLarge

const unlimited = math.MaxInt64

// An Option adjusts one read. The zero Option changes nothing.
type Option struct {
	hasLimit bool
	limit    int64
	sizeHint int64
}

// Limit makes a read fail with [ErrTooLarge], and add nothing to its result,
// if the source holds more than n bytes. No more than n+1 bytes are consumed.
// By default there is no limit.
func Limit(n int64) Option { return Option{hasLimit: true, limit: max(n, 0)} }

// SizeHint gives the expected length of a reader that cannot report one, such as an
// HTTP body. It is safe to pass a peer's Content-Length: a wrong hint never changes
// the result, and a large one is allocated only once an eighth of it has arrived. A
// hint below 1 is ignored, and files need none.
func SizeHint(n int64) Option { return Option{sizeHint: n} }

func mergeOptions(opts []Option) Option {
	merged := Option{limit: unlimited}
	for _, o := range opts {
		if o.hasLimit {
			merged.limit = o.limit
		}
		if o.sizeHint > 0 {
			merged.sizeHint = o.sizeHint
		}
	}
	return merged
}
