package program

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/rdd"
)

// outputs are the ways out of a program other than a sink.
var outputs = []struct {
	name string
	add  func(b *builder, s *rows, name string)
}{
	{"ForeachRDD", func(b *builder, s *rows, name string) {
		b.foreach(s, name, func(ctx context.Context, r *batch, _ time.Time) ([]Row, error) { return r.Collect(ctx) })
	}},
	{"rdd actions", func(b *builder, s *rows, name string) {
		merge, ordered := onRows(b.merge()), b.ordered()
		b.foreach(s, name, func(ctx context.Context, r *batch, _ time.Time) ([]Row, error) {
			if !ordered {
				r = r.SortFunc(Compare)
			}
			return actions(ctx, r, merge)
		})
	}},
	{"Remember", func(b *builder, s *rows, name string) {
		length := b.duration("length", 3, s.Slide())
		past := dstream.Remember(dstream.Map(s, scrambled).Named(b.name()), length)
		b.foreach(s, name, func(ctx context.Context, _ *batch, t time.Time) (all []Row, _ error) {
			for _, remembered := range past.Slice(t.Add(-length), t) {
				more, err := remembered.Value.Collect(ctx)
				if err != nil {
					return nil, err
				}
				all = append(all, more...)
			}
			return all, nil
		})
	}},
	{"Deliver", deliver},
	{"ForeachPartition", func(b *builder, s *rows, name string) {
		s.ForeachPartition(func(_ context.Context, records iter.Seq[Row], t time.Time) error {
			b.outside.SawSome(name, t, slices.Collect(records))
			return nil
		})
	}},
}

// Compare orders rows by all their fields.
func Compare(a, b Row) int {
	return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Value.N, b.Value.N), cmp.Compare(a.Value.P, b.Value.P),
		cmp.Compare(a.Value.F, b.Value.F), cmp.Compare(a.Value.T, b.Value.T))
}

// addOutputs gives the last stream a sink, any stream a second, and each that nothing reads an output.
func (b *builder) addOutputs() {
	last := len(b.streams) - 1
	for i, s := range []*stream{b.streams[last], b.streams[last-b.rand.IntN(3)]} {
		name := fmt.Sprint("sink", i+1)
		s.read = true
		s.rows.WriteTo(b.outside.Sink(name)).Named(name)
		fmt.Fprintf(&b.text, "%s = WriteTo(%s)\n", name, s.name)
	}
	for _, s := range b.streams {
		if s.read {
			continue
		}
		out := outputs[b.rand.IntN(len(outputs))]
		b.begin(s, &stream{name: "out-" + s.name, traits: s.traits})
		out.add(b, s.rows, b.out.name)
		b.end(out.name)
	}
}

func (b *builder) foreach(s *rows, name string, f func(context.Context, *batch, time.Time) ([]Row, error)) {
	s.ForeachRDD(func(ctx context.Context, r *batch, t time.Time) error {
		seen, err := f(ctx, r, t)
		if err == nil {
			b.outside.Saw(name, t, seen)
		}
		return err
	})
}

// actions returns what each action gives for r.
func actions(ctx context.Context, r *batch, merge func(a, b Row) Row) ([]Row, error) {
	n, err := r.Count(ctx)
	if err != nil || n == 0 {
		return nil, err
	}
	reduced, reduceErr := r.Reduce(ctx, merge)
	folded, foldErr := rdd.Map(r, scrambled).Fold(ctx, Row{Key: "z"}, merge)
	first, takeErr := r.Take(ctx, 2)
	top, topErr := r.Top(ctx, 2, Compare)
	all := slices.Concat([]Row{total(n), reduced, folded}, first, top)
	for row, err := range r.All(ctx) {
		if err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, errors.Join(reduceErr, foldErr, takeErr, topErr)
}
