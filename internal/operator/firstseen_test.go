package operator_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/state"
)

// This is the operator that CONTRIBUTING.md walks through. It passes on the first pair of each key.

func addFirstSeen(in *graph.Vertex, key *table.Key) *graph.Vertex {
	return graph.Add(graph.Spec{
		Kind:   "FirstSeen",
		Type:   in.Type,
		Inputs: []graph.Edge{{From: in, Mode: graph.ByKeyInOrder, Key: key}},
		Tables: []state.Spec{{Name: "seen", Key: key, Value: raw.TypeFor[bool]()}},
		New: func(_ context.Context, c *graph.Context) (graph.Operator, error) {
			return &firstSeen{Context: c, key: key, seen: c.Tables["seen"].(*state.Keyed)}, nil
		},
	})
}

type firstSeen struct {
	*graph.Context
	key  *table.Key
	seen *state.Keyed
}

func (f *firstSeen) Build(b *graph.Batch) (*engine.Data, error) {
	results := engine.Keyed{
		Op: f.Op, Key: f.key, Type: f.Type, Inputs: b.Inputs,
		Take:   f.take,
		Settle: func(int, *engine.Emitter) {},
	}.Results()
	b.Always(results.Prepare)
	return results, nil
}

func (f *firstSeen) take(p, _ int, chunk raw.Slice, out *engine.Emitter) {
	seen := f.seen.Part(p)
	for n := range chunk.Len {
		pair := f.Type.At(chunk, n) // a pair begins with its key
		i, added := seen.Insert(pair)
		if added {
			*raw.At[bool](seen.Edit(i)) = true
			f.Type.Move(out.Add(), pair)
		}
	}
}

func FirstSeen[K comparable, V any](s *dstream.DStream[dstream.Pair[K, V]]) *dstream.DStream[dstream.Pair[K, V]] {
	in := graph.Erased((*graph.Stream[dstream.Pair[K, V]])(s))
	return (*dstream.DStream[dstream.Pair[K, V]])(graph.Typed[dstream.Pair[K, V]](addFirstSeen(in, table.KeyFor[K]())))
}

func TestAnOperatorOfOneFileKeepsItsStateAcrossARestart(t *testing.T) {
	type pair = dstream.Pair[string, int]
	dir := t.TempDir()
	run := func(workers int, input ...pair) []pair {
		p := streamtest.New(time.Second, dstream.WithCheckpoint(dir), dstream.WithWorkers(workers))
		pairs, in := dstream.NewPush[pair](p.Context())
		out := streamtest.Record(FirstSeen(pairs))
		require.NoError(t, p.Start())
		require.NoError(t, in.Push(t.Context(), input...))
		require.NoError(t, p.Advance(1))
		defer func() { require.NoError(t, p.Close()) }()
		return out.Batches()[0]
	}
	require.ElementsMatch(t, []pair{dstream.KV("a", 1), dstream.KV("b", 2)}, run(1, dstream.KV("a", 1), dstream.KV("b", 2), dstream.KV("a", 3)))
	require.Equal(t, []pair{dstream.KV("c", 5)}, run(3, dstream.KV("b", 4), dstream.KV("c", 5)))
}
