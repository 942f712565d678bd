package relation

import (
	"context"
	"math"
	"slices"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/operator"
)

// Op is a dstream.ChangeOp.
type Op uint8

// The kinds of change.
const (
	Upsert Op = iota
	Delete
	Clear
)

// Fold adds a table in which add folds each record of in into the row of its key. A row starts as zero.
// If add is nil, the record becomes the row.
func Fold(in *graph.Vertex, kind string, by Keyer, row *raw.Type, add func(row, record raw.Ref), f any) *Table {
	s, pair := shapeOf(by.Key, row), raw.PairOf(by.Key.Type, in.Type)
	value := pair.Field("Value")
	keyed := engine.Loop{Type: pair, Step: func(dst, chunk raw.Slice) (raw.Slice, int) {
		dst.Len = chunk.Len
		for i := range chunk.Len {
			record, to := in.Type.At(chunk, i), pair.At(dst, i)
			by.Of(to, raw.Ref{}, record)
			value.Move(value.In(to), record)
		}
		return dst, chunk.Len
	}}
	spec := graph.Spec{
		Kind: kind, Tables: keeperTables(by.Key, row),
		Inputs: []graph.Edge{{From: in, Through: keyed.Apply, Type: pair, Mode: graph.ByKeyInOrder, Key: by.Key}},
	}
	spec.RefuseNil(by.F, f)
	spec.Tolerance = graph.Tolerant
	var fresh clone.Func
	if add == nil {
		add = row.Move
	} else {
		fresh = clone.Mutable(row)
	}
	apply := func(entry raw.Ref, _ bool, pair raw.Ref) (bool, error) {
		add(entry, value.In(pair))
		return true, nil
	}
	spec.New = func(_ context.Context, c *graph.Context) (graph.Operator, error) {
		k := newKeeper(c, s, row)
		k.fresh, k.blames = fresh, true
		return storing{k, func(b *graph.Batch) (*engine.Data, error) {
			return k.run(b, b.Inputs[0], func(int) step { return apply }, nil), k.begin(b)
		}}, nil
	}
	return addTable(spec, s)
}

// storing is an operator that keeps its table's rows.
type storing struct {
	*keeper
	graph.BuildFunc
}

// assignment describes the pairs that give a key a row, or take it away.
type assignment struct {
	*raw.Type
	row   optional
	rowAt uintptr
}

func assignmentOf(s shape) assignment {
	pair := raw.PairOf(s.key.Type, s.row.Type)
	return assignment{pair, s.row, pair.Field("Value").Offset}
}

// stepOf returns the step that carries such pairs out.
func (a assignment) stepOf(int) step {
	return func(entry raw.Ref, _ bool, pair raw.Ref) (bool, error) {
		a.row.value.Move(entry, pair.Add(a.rowAt))
		return *a.row.valid(pair.Add(a.rowAt)), nil
	}
}

// From adds the table that the records of in, which are of a dstream.Change type, describe.
func From(in *graph.Vertex, key *table.Key) *Table {
	s := shapeOf(key, in.Type.Field("Value").Type)
	a := assignmentOf(s)
	spec := graph.Spec{
		Kind: "Table", Inputs: graph.Reading(in), Ordered: true, Tables: keeperTables(key, s.row.value),
		Sends:     []engine.Cargo{{Type: in.Type}, {Type: a.Type, Key: key}},
		Tolerance: graph.Tolerant,
	}
	spec.New = func(_ context.Context, c *graph.Context) (graph.Operator, error) {
		k := newKeeper(c, s, s.row.value)
		return storing{k, func(b *graph.Batch) (*engine.Data, error) {
			log := newChangeLog(c, b.Inputs[0])
			pairs := engine.PartitionByKey(c.Op, key, log.assignments(key, a), true)
			return k.run(b, pairs, a.stepOf, log.findClear), k.begin(b)
		}}, nil
	}
	return addTable(spec, s)
}

// changeLog is a batch of changes, in the order of their source.
type changeLog struct {
	*graph.Context
	changes *engine.Data
	op      raw.Field
	// void is how many changes at the start of each partition come no later than the batch's last Clear.
	void []int
}

func newChangeLog(c *graph.Context, changes *engine.Data) *changeLog {
	return &changeLog{Context: c, changes: engine.Cache(c.Op, engine.InOrder(c.Op, changes)), op: changes.Type.Field("Op")}
}

// findClear sets void, and reports whether the batch has a Clear.
func (l *changeLog) findClear(ctx context.Context) (bool, error) {
	homes := l.changes.Homes()
	void := make([]int, len(homes))
	err := l.changes.Each(ctx, l.Op, func(t *engine.Task, p int) error {
		seen := 0
		return l.changes.Scan(t, p, func(chunk raw.Slice) error {
			ops := l.changes.Type.Column(chunk, l.op.Offset)
			for i := range ops.Len {
				seen++
				switch op := *raw.At[Op](ops.At(i)); {
				case op == Clear:
					void[p] = seen
				case op > Clear:
					return l.Op.Errorf("a change has the Op %d, which is none of Upsert, Delete and Clear", op)
				}
			}
			return nil
		})
	})
	if err != nil {
		return false, err
	}
	shared, err := engine.Share(ctx, l.Op, l.Env, homes, raw.TypeFor[int](), raw.Erase(void))
	l.void = raw.As[int](shared)
	cleared := false
	for p, n := range slices.Backward(l.void) {
		if cleared {
			l.void[p] = math.MaxInt
		}
		cleared = cleared || n > 0
	}
	return cleared, err
}

// assignments returns the changes after the last Clear. findClear must run before they are computed.
func (l *changeLog) assignments(key *table.Key, a assignment) *engine.Data {
	value := l.changes.Type.Field("Value")
	return engine.Rewrite(l.Op, l.changes, a.Type, func(p int) func(raw.Ref, *engine.Emitter) {
		void := l.void[p]
		return func(change raw.Ref, out *engine.Emitter) {
			if void > 0 {
				void--
				return
			}
			pair := out.Add()
			key.Move(pair, change)
			if *raw.At[Op](l.op.In(change)) == Upsert {
				a.row.set(pair.Add(a.rowAt), value.In(change))
			}
		}
	})
}

// Changes adds the stream of a table's net changes, which are of a dstream.Change type.
func (t *Table) Changes(change *raw.Type) *graph.Vertex {
	spec := graph.Spec{Kind: "Changes", Type: change, Inputs: graph.Reading(t.vertex)}
	spec.Tolerance = graph.Tolerant
	value, op, fresh := change.Field("Value"), change.Field("Op"), clone.Mutable(t.row.value)
	convert := func(delta raw.Ref, out *engine.Emitter) {
		result := out.Add()
		before, row := t.rowsOf(delta)
		if row.IsNil() {
			row, *raw.At[Op](op.In(result)) = before, Delete
		}
		t.key.Move(result, delta)
		value.Move(value.In(result), row)
		fresh.One(value.In(result))
	}
	return operator.Stateless(spec, func(c *graph.Context, b *graph.Batch) (*engine.Data, error) {
		return engine.Rewrite(c.Op, b.Inputs[0], change, func(int) func(raw.Ref, *engine.Emitter) { return convert }), nil
	})
}
