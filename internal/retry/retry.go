// Package retry says whether and when to try again. It keeps no time itself, so that the job's
// clock can.
package retry

import (
	"errors"
	"time"
)

// The delays between tries double from MinDelay to MaxDelay.
const (
	MinDelay = 100 * time.Millisecond
	MaxDelay = 5 * time.Second
)

// Backoff hands out the delays. The zero value is ready.
type Backoff struct{ last time.Duration }

// Next returns the delay before the next try.
func (b *Backoff) Next() time.Duration {
	b.last = min(max(2*b.last, MinDelay), MaxDelay)
	return b.last
}

// Reset starts again from MinDelay.
func (b *Backoff) Reset() { b.last = 0 }

type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }

// Permanent marks err as one that another try cannot mend. It returns nil for nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanent{err}
}

// IsPermanent reports whether err, or an error in it, was marked by [Permanent].
func IsPermanent(err error) bool { return errors.As(err, new(permanent)) }
