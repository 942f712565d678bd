package event

import (
	"context"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/graph"
)

// partition is the share of an operator's keys that one worker has. A batch has two steps, since the
// watermark is known only once all its records have been read.
type partition interface {
	// take takes in a chunk of one of the operator's inputs.
	take(now *graph.Moment, input int, chunk raw.Slice, out *engine.Emitter)
	// settle does what the watermark has made due.
	settle(now *graph.Moment, m marks, out *engine.Emitter)
}

// keyed is an operator with state by key.
type keyed struct {
	*flow
	key   *table.Key
	parts []partition // nil where another node is at home
	last  marks       // of the latest batch
}

// newKeyed makes an operator, and with open each of its partitions from the loaded state.
func newKeyed(ctx context.Context, c *graph.Context, key *table.Key, open func(p int) partition) (*keyed, error) {
	k := &keyed{flow: newFlow(c), key: key, parts: make([]partition, c.Env.Parts())}
	k.upstream(func(f *flow) { f.pulled = true })
	return k, c.EachPart(ctx, func(p int) { k.parts[p] = open(p) })
}

// Build returns the results of a batch. Those of settling go straight on to the next operator if that
// reads them exactly once. If they have several readers, the worker caches them.
func (k *keyed) Build(b *graph.Batch) (*engine.Data, error) {
	now := b.Moment
	results := engine.Keyed{
		Op: k.Op, Key: k.key, Type: k.Type, Inputs: b.Inputs, Streamed: k.pulled,
		Take: func(p, input int, chunk raw.Slice, out *engine.Emitter) { k.parts[p].take(&now, input, chunk, out) },
		Between: func(ctx context.Context) (err error) {
			k.last, err = k.marks(ctx)
			return err
		},
		Settle: func(p int, out *engine.Emitter) { k.parts[p].settle(&now, k.last, out) },
	}.Results()
	if !k.pulled {
		b.Always(results.Prepare)
	}
	return results, nil
}

// keyedRecord describes a pair of a key and a Timed.
type keyedRecord struct {
	*raw.Type
	timed, value raw.Field // within the pair
}

func (k keyedRecord) at(pair raw.Ref) int64 { return *raw.At[int64](k.timed.In(pair)) }

// edge returns the edge that brings the records of in, in order and paired with their keys, to those keys' partitions.
func (k Keyer) edge(in *graph.Vertex) (graph.Edge, keyedRecord) {
	pair := keyedRecord{Type: raw.PairOf(k.key.Type, in.Type), value: in.Type.Field("Value")}
	pair.timed = pair.Field("Value")
	pair.value.Offset += pair.timed.Offset
	loop := engine.Loop{Type: pair.Type, Step: func(dst, chunk raw.Slice) (raw.Slice, int) {
		dst.Len = chunk.Len
		k.find(pair.Column(dst, 0), chunk)
		records, timed := in.Type.Column(chunk, 0), pair.Column(dst, pair.timed.Offset)
		for i := range chunk.Len {
			in.Type.Move(timed.At(i), records.At(i))
		}
		return dst, chunk.Len
	}}
	return graph.Edge{From: in, Through: loop.Apply, Type: pair.Type, Mode: graph.ByKeyInOrder, Key: k.key}, pair
}

// add returns the place of one more result's value, which lies at valueAt in a Timed.
func add(out *engine.Emitter, at int64, valueAt uintptr) raw.Ref {
	result := out.AddAt(at)
	*raw.At[int64](result) = at
	return result.Add(valueAt)
}
