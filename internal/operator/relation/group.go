package relation

import (
	"context"
	"errors"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/graph"
)

// errStranger is the fault of a row that leaves a group which it never joined.
var errStranger = errors.New("a row is not in the group that its function now gives it; the functions of a table must depend on " +
	"the row alone, and after a change to them the operator needs another name, so that it is computed again")

// move describes the pairs that put a member into a group, which is their key, or take one out.
type move struct {
	*raw.Type
	member raw.Field
	leaves raw.Field
}

func moveOf(group *table.Key, member *raw.Type) move {
	value := raw.TupleOf(raw.Field{Name: "Member", Type: member}, raw.Field{Name: "Leaves", Type: raw.TypeFor[bool]()})
	m := move{Type: raw.PairOf(group.Type, value), member: value.Field("Member"), leaves: value.Field("Leaves")}
	m.member.Offset += m.Field("Value").Offset
	m.leaves.Offset += m.Field("Value").Offset
	return m
}

func (m move) isLeaving(pair raw.Ref) *bool { return raw.At[bool](m.leaves.In(pair)) }

// regroup returns, in the partitions of their groups, a move out for each old row of deltas and then a move
// in for the new one. fill makes the member from a key and its row.
func (t *Table) regroup(op *engine.Op, deltas *engine.Data, by Keyer, m move, fill func(member, key, row raw.Ref)) *engine.Data {
	put := func(out *engine.Emitter, key, row raw.Ref, leaves bool) {
		if !row.IsNil() {
			pair := out.Add()
			by.Of(pair, key, row)
			fill(m.member.In(pair), key, row)
			*m.isLeaving(pair) = leaves
		}
	}
	split := func(delta raw.Ref, out *engine.Emitter) {
		before, after := t.rowsOf(delta)
		put(out, delta, before, true)
		put(out, delta, after, false)
	}
	return engine.PartitionByKey(op, by.Key, engine.Rewrite(op, deltas, m.Type, func(int) func(raw.Ref, *engine.Emitter) { return split }), false)
}

// Aggregate adds the table of each group's total, which add and remove change by a row. fs are the user's functions.
func (t *Table) Aggregate(by Keyer, total *raw.Type, add, remove func(total, row raw.Ref), fs ...any) *Table {
	s, m := shapeOf(by.Key, total), moveOf(by.Key, t.row.value)
	entry := raw.StructOf(raw.Field{Name: "Total", Type: total}, raw.Field{Name: "Rows", Type: raw.TypeFor[int64]()})
	spec := graph.Spec{Kind: "Aggregate", Inputs: graph.Reading(t.vertex), Tables: keeperTables(by.Key, entry), Sends: []engine.Cargo{{Type: m.Type, Key: by.Key}}}
	spec.RefuseNil(append(fs, by.F)...)
	spec.Tolerance = graph.Screening
	count := entry.Field("Rows")
	apply := func(entry raw.Ref, exists bool, pair raw.Ref) (bool, error) {
		rows := raw.At[int64](count.In(entry))
		switch {
		case !*m.isLeaving(pair):
			add(entry, m.member.In(pair))
			*rows++
		case exists:
			remove(entry, m.member.In(pair))
			*rows--
		default:
			return false, errStranger
		}
		return *rows > 0, nil
	}
	fresh := clone.Mutable(t.row.value) // or a total could take in, and later change, memory of a stored row
	fill := func(member, _, row raw.Ref) {
		t.row.value.Move(member, row)
		fresh.One(member)
	}
	// remove is not tried: one that divides by the rows that are left would lose every row.
	try := func(key, row raw.Ref) {
		by.try(key, row)
		member := t.row.value.New()
		fill(member, key, row)
		add(total.New(), member)
	}
	spec.New = func(_ context.Context, c *graph.Context) (graph.Operator, error) {
		k := newKeeper(c, s, entry)
		k.fresh = clone.Mutable(entry)
		return storing{k, func(b *graph.Batch) (*engine.Data, error) {
			if err := k.begin(b, t); err != nil {
				return nil, err
			}
			return k.run(b, t.regroup(c.Op, t.screen(c, b.Inputs[0], try), by, m, fill), func(int) step { return apply }, nil), nil
		}}, nil
	}
	return addTable(spec, s)
}
