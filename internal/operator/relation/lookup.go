package relation

import (
	"context"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/graph"
)

// JoinStream adds the stream of the records of in, each with the row that its key has after the batch's
// changes. Results are of a record.Joined type.
//
// Only a batch's distinct keys and their rows travel. The records stay where they are, and so keep their
// order and their source partition, on which a later watermark depends.
func (t *Table) JoinStream(kind string, in *graph.Vertex, by Keyer, joined *raw.Type, outer bool) *graph.Vertex {
	spec := graph.Spec{Kind: kind, Type: joined, Sends: []engine.Cargo{{Type: t.key.Type}, {Type: t.row.Type}}}
	spec.RefuseNil(by.F)
	spec.Tolerance = graph.Tolerant
	wait := planWait(&spec, in, t.vertex)
	spec.New = func(_ context.Context, c *graph.Context) (graph.Operator, error) {
		return &lookup{Context: c, table: t, by: by, pairing: pairingOf(joined, t.row, outer), gate: wait.open(c), fresh: clone.Mutable(t.row.value)}, nil
	}
	return graph.Add(spec)
}

type lookup struct {
	*graph.Context
	table   *Table
	by      Keyer
	pairing pairing
	gate    *gate
	fresh   clone.Func
}

func (l *lookup) Build(b *graph.Batch) (*engine.Data, error) {
	records, changes := engine.Cache(l.Op, l.screen(l.gate.pass(b))), b.Inputs[1]
	homes := records.Homes()
	indexes := make([][]int32, len(homes)) // of each record's row in rows
	var rows []raw.Slice
	answered := engine.After(records, func(ctx context.Context) error {
		if err := changes.Prepare(ctx); err != nil {
			return err
		}
		keys := make([]raw.Slice, len(homes))
		err := records.Each(ctx, l.Op, func(t *engine.Task, p int) (err error) {
			keys[p], indexes[p], err = l.distinctKeys(t, records, p)
			return err
		})
		if err != nil {
			return err
		}
		question := engine.Question{Op: l.Op, Key: l.table.key, Answer: l.table.row.Type, Reply: l.Parents[1].(reader).find}
		rows, err = question.Ask(ctx, l.Env, homes, keys)
		return err
	})
	b.Always(answered.Prepare)
	return engine.Rewrite(l.Op, answered, l.Type, func(p int) func(raw.Ref, *engine.Emitter) {
		next := indexes[p]
		return func(record raw.Ref, out *engine.Emitter) {
			row := l.table.row.At(rows[p], int(next[0]))
			next = next[1:]
			if l.pairing.pairs(record, row) {
				l.fresh.One(l.pairing.right.In(l.pairing.build(out.Add(), record, row)))
			}
		}
	}), nil
}

// screen returns records without those that have no key, if the operator sets records aside.
func (l *lookup) screen(records *engine.Data) *engine.Data {
	return engine.Screen(l.Op, records, func(chunk raw.Slice) {
		key := l.table.key.New()
		for i := range chunk.Len {
			l.by.Of(key, raw.Ref{}, records.Type.At(chunk, i))
		}
	})
}

// distinctKeys returns the keys that the records of partition p have, and for each record which is its own.
func (l *lookup) distinctKeys(t *engine.Task, records *engine.Data, p int) (distinct raw.Slice, indexes []int32, err error) {
	key := l.table.key
	seen := table.NewMap(key, raw.TypeFor[struct{}]())
	var keys raw.Slice
	err = records.Scan(t, p, func(chunk raw.Slice) error {
		t.Enter(l.Op)
		keys = key.Grow(keys.Emptied(), chunk.Len)
		keys.Len = chunk.Len
		for i := range chunk.Len {
			l.by.Of(key.At(keys, i), raw.Ref{}, records.Type.At(chunk, i))
		}
		indexes = seen.InsertAll(key.Column(keys, 0), indexes)
		return nil
	})
	distinct = key.Make(seen.Len())
	for i := range distinct.Len {
		key.Move(key.At(distinct, i), seen.Key(i))
	}
	return distinct, indexes, err
}
