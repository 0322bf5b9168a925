// Package sizelimit defines the sentinel that every package's size limit error
// wraps. Each package exports it as its own ErrTooLarge, so one [errors.Is] test
// matches them all and no package has to import another for the purpose.
package sizelimit

import "errors"

// ErrTooLarge is always wrapped, in a message that names the subject and the
// limit: fmt.Errorf("input is %w: the limit is %d bytes", ErrTooLarge, limit).
var ErrTooLarge = errors.New("too large")
