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
	records, changes := l.screen(l.gate.pass(b)), b.Inputs[1]
	question := engine.Question{Op: l.Op, Key: l.table.key, Answer: l.table.row.Type, Reply: l.Parents[1].(reader).find}
	if l.Env.Hosts() == 1 && l.Tier == nil {
		return l.asTheyPass(engine.After(records, changes.Prepare), question), nil
	}
	return l.allAtOnce(b, engine.Cache(l.Op, records), changes, question), nil
}

// rememberedKeys is how many keys a task of asTheyPass may remember the rows of.
const rememberedKeys = 1 << 15

// asTheyPass joins a chunk at a time, so that a batch's records are never in memory together. That takes a
// table which is all in this process's memory.
func (l *lookup) asTheyPass(records *engine.Data, question engine.Question) *engine.Data {
	return engine.Narrow(records, l.Type, func(t *engine.Task, p int, emit engine.Emit) error {
		out, seen := engine.NewEmitter(t, l.Op, l.Type, emit), l.newKeySet()
		var rows raw.Slice // of the keys in seen
		var indexes []int32
		return records.Scan(t, p, func(chunk raw.Slice) error {
			t.Enter(l.Op)
			if seen.Len() > rememberedKeys {
				seen.Reset()
				rows = rows.Emptied()
			}
			indexes = seen.add(records.Type.Column(chunk, 0), indexes[:0])
			if seen.Len() > rows.Len {
				rows = l.table.row.Append(rows, question.AskHere(l.Env, seen.keysFrom(rows.Len)))
			}
			for i, row := range indexes {
				l.join(records.Type.At(chunk, i), l.table.row.At(rows, int(row)), out)
			}
			return out.Flush()
		})
	})
}

// allAtOnce asks for the keys of a whole batch together, which other nodes and the disk answer best.
func (l *lookup) allAtOnce(b *graph.Batch, records, changes *engine.Data, question engine.Question) *engine.Data {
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
		rows, err = question.Ask(ctx, l.Env, homes, keys)
		return err
	})
	b.Always(answered.Prepare)
	return engine.Rewrite(l.Op, answered, l.Type, func(p int) func(raw.Ref, *engine.Emitter) {
		next := indexes[p]
		return func(record raw.Ref, out *engine.Emitter) {
			l.join(record, l.table.row.At(rows[p], int(next[0])), out)
			next = next[1:]
		}
	})
}

// join puts out a record with its optional row, if the two make a result.
func (l *lookup) join(record, row raw.Ref, out *engine.Emitter) {
	if l.pairing.pairs(record, row) {
		l.fresh.One(l.pairing.right.In(l.pairing.build(out.Add(), record, row)))
	}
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
	seen := l.newKeySet()
	err = records.Scan(t, p, func(chunk raw.Slice) error {
		t.Enter(l.Op)
		indexes = seen.add(records.Type.Column(chunk, 0), indexes)
		return nil
	})
	return seen.keysFrom(0), indexes, err
}

// keySet numbers the keys of records in the order in which it first sees them.
type keySet struct {
	*table.Map
	key     *table.Key
	keyOf   func(to, rowKey, record raw.Ref)
	scratch raw.Slice
}

func (l *lookup) newKeySet() *keySet {
	return &keySet{Map: table.NewMap(l.table.key, raw.TypeFor[struct{}]()), key: l.table.key, keyOf: l.by.Of}
}

// add appends the number of each record's key to numbers.
func (s *keySet) add(records raw.Column, numbers []int32) []int32 {
	s.scratch = s.key.Grow(s.scratch.Emptied(), records.Len)
	s.scratch.Len = records.Len
	for i := range records.Len {
		s.keyOf(s.key.At(s.scratch, i), raw.Ref{}, records.At(i))
	}
	return s.InsertAll(s.key.Column(s.scratch, 0), numbers)
}

// keysFrom returns the keys from that number on.
func (s *keySet) keysFrom(first int) raw.Slice {
	keys := s.key.Make(s.Len() - first)
	for i := range keys.Len {
		s.key.Move(s.key.At(keys, i), s.Key(first+i))
	}
	return keys
}
