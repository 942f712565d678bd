package relation

import (
	"context"
	"fmt"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/graph"
)

// TopN adds the table of each group's first n rows under compare, which calls the user's function f. Its
// rows are slices of pair, a record.Pair type.
func (t *Table) TopN(by Grouping, pair *raw.Type, n int, compare func(a, b raw.Ref) int, f any) *Table {
	s, m, value := shapeOf(by.Key, pair.SliceOf()), moveOf(by.Key, pair), pair.Field("Value")
	spec := graph.Spec{
		Kind: "TopN", Settings: fmt.Sprintf("the first %d rows", n), Inputs: graph.Reading(t.vertex),
		Tables: append(keeperTables(by.Key, pair.SliceOf()), by.tables(pair)...), Sends: []engine.Cargo{{Type: m.Type, Key: by.Key}},
	}
	spec.RefuseNil(by.F, f)
	spec.Tolerance = graph.Screening
	if n < 1 {
		spec.Faultf("n is %d; use 1 or more", n)
	}
	before := func(a, b raw.Ref) bool {
		if order := compare(value.In(a), value.In(b)); order != 0 {
			return order < 0
		}
		return t.key.Stable(a) < t.key.Stable(b)
	}
	fill := func(member, key, row raw.Ref) {
		t.key.Move(member, key)
		value.Move(value.In(member), row)
	}
	try := func(key, row raw.Ref) {
		by.try(key, row)
		compare(row, row)
	}
	spec.New = func(_ context.Context, c *graph.Context) (graph.Operator, error) {
		k := newKeeper(c, s, pair.SliceOf())
		k.fresh = func(list raw.Ref) { *raw.At[raw.Slice](list) = pair.Clone(*raw.At[raw.Slice](list)) }
		stepOf := func(p int) step {
			r := &ranking{n: n, move: m, key: t.key, pair: pair, rest: by.open(c, p, pair, before), detach: clone.Value(pair), space: pair.New()}
			return r.apply
		}
		return storing{k, func(b *graph.Batch) (*engine.Data, error) {
			if err := k.begin(b, t); err != nil {
				return nil, err
			}
			return k.run(b, t.regroup(c.Op, t.screen(c, b.Inputs[0], try), by.Keyer, m, fill), stepOf, nil), nil
		}}, nil
	}
	return addTable(spec, s)
}

// ranking is one partition of a TopN. A group's first rows are its row in the table, in order, and the
// others wait in a heap.
//
// Invariant: a group has rows in the heap only if it has n first rows, and those come before all others.
type ranking struct {
	n      int
	move   move
	key    *table.Key
	pair   *raw.Type
	rest   *members
	detach clone.Func
	space  raw.Ref
}

func (r *ranking) apply(entry raw.Ref, _ bool, move raw.Ref) (bool, error) {
	first, member := raw.At[raw.Slice](entry), r.move.member.In(move)
	if !*r.move.isLeaving(move) {
		r.add(first, move, member)
	} else if !r.remove(first, move, member) {
		return false, errStranger
	}
	return first.Len > 0, nil
}

func (r *ranking) add(first *raw.Slice, group, member raw.Ref) {
	if first.Len == r.n {
		last := r.pair.At(*first, r.n-1)
		if !r.rest.before(member, last) {
			r.demote(group, member)
			return
		}
		r.demote(group, last)
		first.Len--
	}
	r.pair.Push(first)
	place := first.Len - 1
	for ; place > 0 && r.rest.before(member, r.pair.At(*first, place-1)); place-- {
		r.pair.Move(r.pair.At(*first, place), r.pair.At(*first, place-1))
	}
	r.pair.Move(r.pair.At(*first, place), member)
}

func (r *ranking) demote(group, member raw.Ref) {
	r.pair.Move(r.space, member)
	r.detach.One(r.space)
	r.rest.add(group, r.space)
}

// remove reports whether the group had a row with that key.
func (r *ranking) remove(first *raw.Slice, group, key raw.Ref) bool {
	place := 0
	for place < first.Len && !r.key.Equal(r.pair.At(*first, place), key) {
		place++
	}
	if place == first.Len {
		return r.rest.remove(group, key)
	}
	for ; place < first.Len-1; place++ {
		r.pair.Move(r.pair.At(*first, place), r.pair.At(*first, place+1))
	}
	if !r.rest.takeFirst(group, r.pair.At(*first, place)) {
		first.Len--
	}
	return true
}
