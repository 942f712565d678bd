package eventtime

import (
	"slices"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/watermark"
)

// WatermarkOption is a setting of [Assign]. A bad value is reported by Start.
type WatermarkOption func(*watermarkSettings)

type watermarkSettings struct {
	lateness, idle, ahead time.Duration
	aheadSet, drift       bool
}

// WithLateness keeps the watermark d behind the latest event time, so that records may come out of order by
// that much. Results wait as long. The default is 0.
func WithLateness(d time.Duration) WatermarkOption {
	return func(s *watermarkSettings) { s.lateness = d }
}

// WithIdleTimeout sets for how long, in batch time, a source partition that is caught up and silent holds
// the watermark back; by default a minute. A partition with unread data always does.
func WithIdleTimeout(d time.Duration) WatermarkOption {
	return func(s *watermarkSettings) { s.idle = d }
}

// WithIdleAdvance moves the watermark on at the pace of the job's clock while all partitions are idle, so
// that the last windows close and event timers fire on a quiet stream. Downtime does not count. Records
// that were held up on their way for longer than the lateness are then late. By default it stays.
func WithIdleAdvance() WatermarkOption { return func(s *watermarkSettings) { s.drift = true } }

// WithMaxAhead guards against records with a wrong date; by default d is 24 hours. A record more than d
// ahead of its batch's time is rejected. One more than d ahead of both its neighbours in its source
// partition is accepted, but does not move the watermark. In a job with dstream.WithClock, as under
// streamtest, the first rule holds only if this option is given.
func WithMaxAhead(d time.Duration) WatermarkOption {
	return func(s *watermarkSettings) { s.ahead, s.aheadSet = d, true }
}

// SetAside holds the records that [Assign] did not accept. They are counted in dstream.Stats whether or
// not these streams are read. Call its methods while building the graph.
type SetAside[T any] struct {
	accepted *graph.Stream[timed[T]]
	clock    *clock
	time     func(T) time.Time

	late, rejected *dstream.DStream[T] // nil until asked for
	parts          []sifted[T]         // of the running batch
}

// sifted is what one partition of a batch has set aside.
type sifted[T any] struct{ late, rejected engine.Buffer[T] }

// Assign gives each record of s the event time that eventTime returns, to the nanosecond. Every record
// is accepted into the first result, or else is late or rejected.
//
// Each source partition has a watermark, and the stream's is the lowest of those. Call Assign before any
// operator that shuffles, as records lose their partition there and then count as one. When the input
// ends, or a job without a checkpoint is stopped, the watermark passes everything.
func Assign[T any](s *dstream.DStream[T], eventTime func(T) time.Time, options ...WatermarkOption) (*Stream[T], *SetAside[T]) {
	settings := watermarkSettings{idle: time.Minute, ahead: 24 * time.Hour}
	for _, option := range options {
		option(&settings)
	}
	in := (*graph.Stream[T])(s)
	stream := graph.NewStream[timed[T]](in.Node().Graph, "Assign", in.Node())
	out := &Stream[T]{flow: flow{node: stream.Node(), clock: newClock(stream.Node(), settings)}, stream: stream}
	a := &SetAside[T]{accepted: stream, clock: out.clock, time: eventTime}
	out.node.Complete = func(*graph.Batch) { a.parts = nil }
	stream.Compute(func(b *graph.Batch) (*engine.Data[timed[T]], error) {
		a.parts = make([]sifted[T], len(in.Data().Homes()))
		a.clock.begin(b, in.Data().Homes())
		d := once(&out.flow, b, engine.Narrow(in.Data(), func(t *engine.Task, p int, emit engine.Emit[timed[T]]) error {
			t.Origin = engine.Origin{} // not every source sets it
			return engine.Chunks(out.node.Op, in.Data(), func(t *engine.Task, dst []timed[T], chunk []T) ([]timed[T], error) {
				dst = a.sift(p, dst, chunk)
				observe(a.clock, p, t.Origin, dst)
				return dst, nil
			}).Scan(t, p, emit)
		}))
		if !out.pulled {
			b.Always(a.clock.advance)
		}
		return d, nil
	})
	return out, a
}

// sift appends the accepted records of a chunk of partition p to dst.
func (a *SetAside[T]) sift(p int, dst []timed[T], chunk []T) []timed[T] {
	from, to, eventTime, n := a.clock.marks.before, a.clock.ceiling, a.time, len(dst)
	dst = slices.Grow(dst, len(chunk))[:n+len(chunk)]
	for i := range chunk {
		switch at, ok := nanos(eventTime(chunk[i])); {
		case !ok || at > to:
			if a.clock.seen[p].rejected++; a.rejected != nil {
				a.parts[p].rejected.Add(chunk[i])
			}
		case at < from:
			if a.clock.seen[p].late++; a.late != nil {
				a.parts[p].late.Add(chunk[i])
			}
		default:
			dst[n].At, dst[n].Value = at, chunk[i] // a literal would be built aside and copied again
			n++
		}
	}
	return dst[:n]
}

// Late returns the records that were before the watermark when their batch began.
func (a *SetAside[T]) Late() *dstream.DStream[T] {
	if a.late == nil {
		a.late = a.stream("Late", func(part *sifted[T]) *engine.Buffer[T] { return &part.late })
	}
	return a.late
}

// Rejected returns the records whose time cannot be right: too far ahead by [WithMaxAhead], or outside the
// years 1824 to 2115, as the zero time is.
func (a *SetAside[T]) Rejected() *dstream.DStream[T] {
	if a.rejected == nil {
		a.rejected = a.stream("Rejected", func(part *sifted[T]) *engine.Buffer[T] { return &part.rejected })
	}
	return a.rejected
}

// stream returns what preparing the accepted records leaves in a.parts. Those are cached, as they have
// this reader and either another or none that pulls them.
func (a *SetAside[T]) stream(kind string, of func(*sifted[T]) *engine.Buffer[T]) *dstream.DStream[T] {
	return (*dstream.DStream[T])(graph.Derive(a.accepted, kind, func(_ *engine.Op, d *engine.Data[timed[T]]) *engine.Data[T] {
		parts := a.parts
		return engine.Narrow(d, func(t *engine.Task, p int, emit engine.Emit[T]) error { return of(&parts[p]).Scan(t, emit) })
	}))
}

// observe tells the clock of a chunk of accepted records.
func observe[T any](c *clock, p int, origin engine.Origin, chunk []timed[T]) {
	runs := c.seen[p].runs
	if len(runs) == 0 || runs[len(runs)-1].Origin != origin {
		runs = append(runs, watermark.Run{Origin: origin, First: watermark.Never, Last: watermark.Never, High: watermark.Never})
		c.seen[p].runs = runs
	}
	run := &runs[len(runs)-1]
	if run.First == watermark.Never && len(chunk) > 0 {
		run.First, run.Last, chunk = chunk[0].At, chunk[0].At, chunk[1:]
	}
	policy, last, high := c.policy, run.Last, run.High
	for i := range chunk {
		last, high = chunk[i].At, max(high, policy.Vouch(last, chunk[i].At))
	}
	run.Last, run.High = last, high
}
