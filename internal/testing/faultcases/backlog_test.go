package faultcases

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
)

// megabyte is the key of every record of a pile. It counts for its size in each, and takes it once.
var megabyte = strings.Repeat("k", 1<<20)

// pile is a source with a backlog of records, whose values count from 0.
type pile struct {
	size                             int
	readFails                        bool
	ranges, reads, rereads, released atomic.Int64
}

func (s *pile) records(span dstream.Span[int]) (records []count) {
	for i := span.From; i < span.To; i++ {
		records = append(records, dstream.KV(megabyte, i))
	}
	return records
}

func (s *pile) Read(ctx context.Context, feed *dstream.Feed[count, int]) error {
	for at := feed.Positions()["p"]; at < s.size; {
		room, err := feed.RangeRoom(ctx)
		if err != nil {
			return err
		}
		span := dstream.Span[int]{Partition: "p", From: at, To: min(at+max(room>>20, 1), s.size)}
		at = span.To
		if room == 0 {
			err = feed.Emit(ctx, span, s.records(span), int64(s.size-at))
		} else {
			err = feed.EmitRange(ctx, span, s.rangeOf(span), int64(s.size-at))
		}
		if err != nil {
			return err
		}
		s.ranges.Add(int64(min(room, 1)))
	}
	return nil
}

// rangeOf counts one record too many.
func (s *pile) rangeOf(span dstream.Span[int]) dstream.Range[count] {
	n := int64(span.To - span.From)
	return dstream.Range[count]{
		Records: n + 1, Bytes: n << 20, Release: func() { s.released.Add(1) },
		Read: func(_ context.Context, dst []count) ([]count, error) {
			s.reads.Add(1)
			if s.readFails {
				return nil, errors.New("the leader has changed")
			}
			return append(dst, s.records(span)...), nil
		},
	}
}

func (s *pile) Reread(_ context.Context, span dstream.Span[int]) ([]count, error) {
	s.rereads.Add(1)
	return s.records(span), nil
}

// tally counts the records of each batch, and checks that they come in order.
type tally struct {
	seen, largest, misplaced atomic.Int64
	last                     dstream.Commit
}

func (y *tally) read(p *process, s *pile) {
	values := dstream.Map(dstream.FromSource(p.Context, s), func(c count) int { return c.Value })
	values.WriteTo(y)
}

func (y *tally) Recover(context.Context, dstream.Commit) (dstream.Commit, error) {
	return y.last, nil
}

func (y *tally) Write(_ context.Context, c dstream.Commit, values []int) error {
	y.last = c
	y.largest.Store(max(y.largest.Load(), int64(len(values))))
	for _, value := range values {
		if y.seen.Add(1) != int64(value)+1 {
			y.misplaced.Add(1)
		}
	}
	return nil
}

func TestABacklogWaitsAtItsSourceAndIsReadBeyondTheBudget(t *testing.T) {
	for _, readFails := range []bool{false, true} {
		inLab(t, func(l *lab) {
			s, y := &pile{size: 6000, readFails: readFails}, new(tally)
			p := l.deploy(time.Second, dstream.WithWorkers(3))
			y.read(p, s)
			p.start()
			pass(1500 * time.Millisecond)
			require.Positive(l, s.ranges.Load())
			require.Zero(l, s.reads.Load(), "nothing is read before its batch")
			require.Less(l, p.Stats().Buffered, int64(40<<20))

			require.NoError(l, p.waitFor(time.Minute))
			require.EqualValues(l, s.size, y.seen.Load())
			require.Zero(l, y.misplaced.Load())
			require.EqualValues(l, s.size, p.Stats().Records, "the estimates are put right")
			require.InDelta(l, 8*256, y.largest.Load(), 40, "a batch reads up to eight budgets")
			require.Equal(l, s.ranges.Load(), s.reads.Load(), "each range is read once")
			require.Equal(l, s.ranges.Load(), s.released.Load())
			require.Equal(l, readFails, s.rereads.Load() > 0)
		})
	}
}

func TestRangesThatNoBatchHasTakenAreReleasedAndReplayed(t *testing.T) {
	inLab(t, func(l *lab) {
		s, y := &pile{size: 1000}, new(tally)
		p := l.deploy(time.Second)
		y.read(p, s)
		p.start()
		pass(1500 * time.Millisecond)
		p.crash()
		pass(time.Second)
		require.Positive(l, s.ranges.Load())
		require.Equal(l, s.ranges.Load(), s.released.Load())

		p = l.deploy(time.Second)
		y.read(p, s)
		p.start()
		require.NoError(l, p.waitFor(time.Minute))
		require.EqualValues(l, s.size, y.seen.Load())
		require.Zero(l, y.misplaced.Load())
		require.Positive(l, s.rereads.Load())
	})
}

func TestNoRangeIsAskedForWithoutRateControl(t *testing.T) {
	inLab(t, func(l *lab) {
		s, y := &pile{size: 600}, new(tally)
		p := l.deploy(time.Second, dstream.WithRateControl(false))
		y.read(p, s)
		p.start()
		require.NoError(l, p.waitFor(time.Minute))
		require.EqualValues(l, s.size, y.seen.Load())
		require.Zero(l, s.ranges.Load())
	})
}
