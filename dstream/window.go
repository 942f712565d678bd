package dstream

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/millrace/millrace/actors"
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/state"
)

// windowing is the timing of a window over batch time. It fires at each multiple of slide from the
// job's zero time, and at time t holds the parent's batches in (t-length, t].
type windowing struct{ length, slide graph.Time }

func newWindowing(n *graph.Node, length, slide time.Duration) windowing {
	of := "batch interval"
	if graph.Duration(n.Step) != n.Graph.Interval {
		of = "slide of the stream that it reads"
	}
	w := windowing{n.Multiple("window", length, n.Step, of), n.Multiple("slide", slide, n.Step, of)}
	n.Slide, n.Settings = w.slide, fmt.Sprintf("a window of %v sliding by %v", length, slide)
	return w
}

// horizon returns the time up to which no window from the one at or after t on holds anything.
func (w windowing) horizon(r *graph.Run, t graph.Time) graph.Time {
	return r.Next(t-1, w.slide) - w.length
}

// outlook is that of a window whose newest data is of the given time, or that has none.
func (w windowing) outlook(r *graph.Run, t, newest graph.Time, holds bool) (o actors.Outlook) {
	if holds {
		if o.Due = r.Next(t, w.slide); newest > o.Due-w.slide {
			o.Unreported = o.Due
		}
	}
	return o
}

// Window returns, at each multiple of slide, the records of the last length of batch time, oldest
// first. Both are multiples of the stream's own slide. The records are deep copies, and count
// toward [WithRetention]; to aggregate, use a reducing window, which keeps only partial results.
func Window[T any](s *DStream[T], length, slide time.Duration) *DStream[T] {
	return wrap(newRawWindow(s.stream(), "Window", length, slide, same[T]))
}

// GroupByKeyAndWindow gathers each key's values in a window, in order. See [Window].
func GroupByKeyAndWindow[K comparable, V any](s *DStream[Pair[K, V]], length, slide time.Duration) *DStream[Pair[K, []V]] {
	return wrap(newRawWindow(s.stream(), "GroupByKeyAndWindow", length, slide, engine.GroupByKey[K, V])).sending(engine.Shufflable[K, V])
}

// rawWindow keeps a copy of each of its parent's batches, as a pane.
type rawWindow[T any] struct {
	windowing
	node   *graph.Node
	panes  state.Panes[T]
	size   func([]T) int64
	newest graph.Time // of the panes that have records on this node
}

func newRawWindow[T, U any](in *graph.Stream[T], kind string, length, slide time.Duration,
	finish func(*engine.Op, *engine.Data[T]) *engine.Data[U],
) *graph.Stream[U] {
	out := graph.NewStream[U](in.Node().Graph, kind, in.Node())
	n := out.Node()
	w := &rawWindow[T]{windowing: newWindowing(n, length, slide), node: n, size: clone.Size[T]()}
	n.Keep("panes", &w.panes)
	n.Open = func(_ context.Context, r *graph.Run) error {
		for _, pane := range w.panes.All() {
			r.Retained.Add(w.bytes(pane))
			w.newest = pane.Time
		}
		return nil
	}
	n.Outlook = func(r *graph.Run, t graph.Time) actors.Outlook { return w.outlook(r, t, w.newest, w.panes.Len() > 0) }
	out.Compute(func(b *graph.Batch) (*engine.Data[U], error) {
		if d := w.advance(b, in.Data()); d != nil {
			return finish(n.Op, d), nil
		}
		return nil, nil
	})
	return out
}

func (w *rawWindow[T]) bytes(panes ...*state.Pane[T]) (size int64) {
	for _, pane := range panes {
		for _, part := range pane.Parts {
			size += w.size(part)
		}
	}
	return size
}

// advance takes in the parent's batch, and returns the window if it fires.
func (w *rawWindow[T]) advance(b *graph.Batch, in *engine.Data[T]) *engine.Data[T] {
	horizon := w.horizon(b.Run, b.Time)
	b.Retained.Add(-w.bytes(w.panes.Evict(horizon)...))
	if b.Time <= horizon {
		return nil // it falls in the gap between two windows
	}
	latest := &state.Pane[T]{Time: b.Time, Homes: in.Homes(), Parts: make([][]T, len(in.Homes()))}
	var held []*state.Pane[T]
	var homes []int
	if b.On(w.slide) {
		held = append(append(held, w.panes.All()...), latest)
		for _, pane := range held {
			homes = append(homes, pane.Homes...)
		}
	}
	window := engine.Stage(b.Env, homes, func(ctx context.Context, parts []engine.Buffer[T]) error {
		if err := w.fill(ctx, b, in, latest); err != nil {
			return err
		}
		for _, pane := range held {
			for p, records := range pane.Parts {
				parts[p].Keep(engine.Origin{}, records)
			}
			parts = parts[len(pane.Parts):]
		}
		return nil
	})
	if b.Always(window.Prepare); held == nil {
		return nil
	}
	return engine.Compact(window)
}

// fill copies the batch into its pane, and drops the panes that no later window holds.
func (w *rawWindow[T]) fill(ctx context.Context, b *graph.Batch, in *engine.Data[T], pane *state.Pane[T]) error {
	err := in.Each(ctx, w.node.Op, func(t *engine.Task, p int) error {
		var kept engine.Buffer[T]
		err := in.Scan(t, p, func(chunk []T) error {
			t.Enter(w.node.Op, len(chunk))
			chunk = graph.Detach(slices.Clone(chunk))
			kept.Keep(engine.Origin{}, chunk)
			return w.node.Retain(b.Run, w.size(chunk))
		})
		pane.Parts[p] = kept.Slice()
		return err
	})
	if err != nil {
		return err
	}
	if pane.Len() > 0 {
		w.newest = b.Time
	}
	if pane.Len() > 0 || b.Env.Nodes() > 1 { // nodes must agree on the panes
		w.panes.Add(pane)
	}
	b.Retained.Add(-w.bytes(w.panes.Evict(w.horizon(b.Run, b.Time+1))...))
	return nil
}
