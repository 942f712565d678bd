package eventtime

import (
	"context"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/watermark"
)

// Stream is a stream of records that each have an event time, with a watermark that none is behind.
type Stream[T any] struct {
	flow
	stream *graph.Stream[timed[T]]
}

// timed is a record with its event time in Unix nanoseconds.
type timed[T any] struct {
	_     struct{} `cbor:",toarray"`
	At    int64
	Value T
}

// flow is the part of a stream that does not depend on the type of its records.
type flow struct {
	node    *graph.Node
	parents []*flow
	clock   *clock // set for the stream that Assign returns, which has no parents
	// delays, if set, gives a time after all results that records up to a time can cause.
	delays func(int64) int64
	// pulled says that an operator with state reads the stream to its end in every batch.
	pulled bool
}

// marks is a stream's watermark before a batch and after it. After is Forever at the end of the input.
type marks struct {
	before, after int64
	latest        int64 // the latest event time so far
}

func newStream[T any](kind string, parents ...*flow) *Stream[T] {
	nodes := make([]*graph.Node, len(parents))
	for i, parent := range parents {
		nodes[i] = parent.node
	}
	stream := graph.NewStream[timed[T]](nodes[0].Graph, kind, nodes...)
	return &Stream[T]{flow: flow{node: stream.Node(), parents: parents}, stream: stream}
}

// marks returns the watermark of the running batch. All nodes call it together, once the streams
// before this one have been read.
func (f *flow) marks(ctx context.Context) (marks, error) {
	if f.clock != nil {
		err := f.clock.advance(ctx)
		return f.clock.marks, err
	}
	all := marks{before: watermark.Forever, after: watermark.Forever, latest: watermark.Never}
	for _, parent := range f.parents {
		m, err := parent.marks(ctx)
		if err != nil {
			return all, err
		}
		all = marks{before: min(all.before, m.before), after: min(all.after, m.after), latest: max(all.latest, m.latest)}
	}
	return all, nil
}

// upstream calls visit for each stream before f.
func (f *flow) upstream(visit func(*flow)) {
	for _, parent := range f.parents {
		visit(parent)
		parent.upstream(visit)
	}
}

// once sees to it that d, whose scan changes state, is scanned exactly once in the batch. If the
// stream has several readers, the graph caches it.
func once[T any](f *flow, b *graph.Batch, d *engine.Data[T]) *engine.Data[T] {
	if !f.pulled {
		d = engine.Cache(f.node.Op, d)
		b.Always(d.Prepare)
	}
	return d
}

// Named gives the stream's operator a name, and returns s. See [dstream.DStream.Named].
func (s *Stream[T]) Named(name string) *Stream[T] {
	s.node.Rename(name)
	return s
}

// Records returns the records as an ordinary stream, for outputs and the operators of package dstream.
func (s *Stream[T]) Records() *dstream.DStream[T] {
	return (*dstream.DStream[T])(graph.Derive(s.stream, "Records", func(op *engine.Op, d *engine.Data[timed[T]]) *engine.Data[T] {
		return engine.Map(op, d, func(r timed[T]) T { return r.Value })
	}))
}

// Filter keeps the records for which keep returns true. The others still move the watermark.
func (s *Stream[T]) Filter(keep func(T) bool) *Stream[T] {
	return narrow(s, "Filter", func(dst, chunk []timed[T]) []timed[T] {
		for i := range chunk {
			if keep(chunk[i].Value) {
				dst = append(dst, chunk[i])
			}
		}
		return dst
	})
}

// Map applies f to each record. The result has the record's event time.
func Map[T, U any](s *Stream[T], f func(T) U) *Stream[U] {
	return narrow(s, "Map", func(dst []timed[U], chunk []timed[T]) []timed[U] {
		for i := range chunk {
			dst = append(dst, timed[U]{At: chunk[i].At, Value: f(chunk[i].Value)})
		}
		return dst
	})
}

// FlatMap replaces each record by those that f returns, which have its event time.
func FlatMap[T, U any](s *Stream[T], f func(T) []U) *Stream[U] {
	return narrow(s, "FlatMap", func(dst []timed[U], chunk []timed[T]) []timed[U] {
		for i := range chunk {
			for _, u := range f(chunk[i].Value) {
				dst = append(dst, timed[U]{At: chunk[i].At, Value: u})
			}
		}
		return dst
	})
}

func narrow[T, U any](s *Stream[T], kind string, step func(dst []timed[U], chunk []timed[T]) []timed[U]) *Stream[U] {
	out := newStream[U](kind, &s.flow)
	out.stream.Compute(func(*graph.Batch) (*engine.Data[timed[U]], error) {
		return engine.Chunks(out.node.Op, s.stream.Data(), func(_ *engine.Task, dst []timed[U], chunk []timed[T]) ([]timed[U], error) {
			return step(dst, chunk), nil
		}), nil
	})
	return out
}

// Event times lie within 146 years of 1970, and lengths of time are at most maxLength, so that sums of
// them fit in 64 bits of nanoseconds.
const (
	maxSeconds = 1 << 62 / int64(time.Second)
	maxLength  = 10 * 366 * 24 * time.Hour
)

// nanos returns t as an event time, and whether it can be one.
func nanos(t time.Time) (int64, bool) {
	seconds := t.Unix()
	return seconds*int64(time.Second) + int64(t.Nanosecond()), uint64(seconds+maxSeconds) <= uint64(2*maxSeconds)
}

func instant(at int64) time.Time { return time.Unix(0, at).UTC() }

// length returns d in nanoseconds, or records a fault if it is less than least or too long.
func length(n *graph.Node, what string, d, least time.Duration) int64 {
	if d < least || d > maxLength {
		n.Faultf("%s is %v; use at least %v and at most ten years", what, d, least)
	}
	return int64(d)
}
