package eventtime

import (
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/operator"
	"github.com/millrace/millrace/internal/operator/event"
)

// WatermarkOption is a setting of [Assign]. A bad value is reported by Start.
type WatermarkOption func(*watermarkSettings)

type watermarkSettings struct {
	lateness, idle, ahead time.Duration
	aheadSet, drift       bool
	passLate, openEnd     bool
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

// WithLateRecords passes on the records that are behind the watermark, and leaves it to each operator to
// judge them, as Flink and Spark do. A window takes a record for as long as it is open, [Process] gets
// every record, and [Late] gives those that an operator could not take. By default Assign sets them all aside.
func WithLateRecords() WatermarkOption { return func(s *watermarkSettings) { s.passLate = true } }

// WithOpenEnd leaves the watermark where it is when the input ends, so that the last windows stay open
// for a later run, as when files are read first and a live source afterwards. It needs a checkpoint. By
// default the end of the input closes every window.
func WithOpenEnd() WatermarkOption { return func(s *watermarkSettings) { s.openEnd = true } }

// SetAside holds the records that [Assign] did not accept. They are counted in dstream.Stats whether or
// not these streams are read. Call its methods while building the graph.
type SetAside[T any] struct {
	accepted       *graph.Vertex
	late, rejected *dstream.DStream[T] // nil until asked for
}

// Assign gives each record of s the event time that eventTime returns, to the nanosecond. Every record
// is accepted into the first result, or else is late or rejected.
//
// Each source partition has a watermark, and the stream's is the lowest of those. Call Assign before any
// operator that groups by key or windows by batch time, as the partitions that meet there then count as one.
// So do sources, unless that operator is a dstream.MapWithState that emits nothing at a timeout. When the input
// ends, or a job without a checkpoint is stopped, the watermark passes everything.
func Assign[T any](s *dstream.DStream[T], eventTime func(T) time.Time, options ...WatermarkOption) (*Stream[T], *SetAside[T]) {
	accepted := assign(graph.Erased((*graph.Stream[T])(s)), event.AssignLoop(eventTime), options)
	return &Stream[T]{vertex: accepted}, &SetAside[T]{accepted: accepted}
}

func assign(in *graph.Vertex, loop engine.Loop, options []WatermarkOption) *graph.Vertex {
	s := watermarkSettings{idle: time.Minute, ahead: 24 * time.Hour}
	for _, option := range options {
		option(&s)
	}
	return event.Assign(in, loop, event.Watermarking{
		Lateness: s.lateness, Idle: s.idle, Ahead: s.ahead, AheadSet: s.aheadSet, Drift: s.drift, PassLate: s.passLate, OpenEnd: s.openEnd,
	})
}

// AssignBatchTime is [Assign] for records that carry no time. Each gets the time of its batch, and the
// watermark follows that, so no record is late and timers fire on a quiet stream too. Results depend on
// when records arrive. A job with a checkpoint keeps its windows open when the input ends.
func AssignBatchTime[T any](s *dstream.DStream[T]) *Stream[T] {
	return &Stream[T]{vertex: event.AssignBatchTime(graph.Erased((*graph.Stream[T])(s)))}
}

// Late returns the records of input that came too late for the window, join or deduplication that made
// results from it. They are counted in dstream.Stats whether or not they are read. See [WithLateRecords].
func Late[T, U any](input *Stream[T], results *Stream[U]) *dstream.DStream[T] {
	return plain[T](event.Late(input.vertex, results.vertex))
}

// Late returns the records that were before the watermark when their batch began. With
// [WithLateRecords] there are none, and Start refuses this stream: use the function [Late].
func (a *SetAside[T]) Late() *dstream.DStream[T] {
	if a.late == nil {
		a.late = plain[T](operator.Aside(a.accepted, event.LatePort, "Late", raw.TypeFor[T]()))
	}
	return a.late
}

// Rejected returns the records whose time cannot be right: too far ahead by [WithMaxAhead], or outside the
// years 1824 to 2115, as the zero time is.
func (a *SetAside[T]) Rejected() *dstream.DStream[T] {
	if a.rejected == nil {
		a.rejected = plain[T](operator.Aside(a.accepted, event.RejectedPort, "Rejected", raw.TypeFor[T]()))
	}
	return a.rejected
}
