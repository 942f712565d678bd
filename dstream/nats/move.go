package nats

import (
	"fmt"
	"time"

	"github.com/millrace/millrace/dstream"
)

// CheckMove implements [dstream.Mover]. An offset is a sequence.
func (s *source) CheckMove(move dstream.Move) error {
	for stream, sequence := range move.Offsets {
		if stream != s.stream || sequence < 1 {
			return fmt.Errorf("it reads the stream %q, whose sequences count from 1", s.stream)
		}
	}
	return nil
}

// start returns where to begin in a stream that the checkpoint does not know: at a sequence, or if that is 0 at a time.
func (r *reader) start() (sequence uint64, since time.Time) {
	move := r.feed.Moved()
	if move.Time.IsZero() {
		move.Time = r.source.cfg.Since
	}
	return uint64(move.Offsets[r.source.stream]), move.Time
}
