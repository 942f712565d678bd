package engine

import (
	"context"
	"slices"

	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/record"
)

// probe streams left past an index of right. Each left record goes to match with its key's right
// values, if any. If unmatched is set, it then gets the right keys that left does not have.
func probe[K comparable, L, R, O any](op *Op, left *Data[Pair[K, L]], right *Data[Pair[K, R]],
	match func(dst []Pair[K, O], l Pair[K, L], r []R) []Pair[K, O],
	unmatched func(dst []Pair[K, O], r Pair[K, []R]) []Pair[K, O],
) *Data[Pair[K, O]] {
	env := shared(left.env, right.env)
	left = PartitionByKey(op, In(env, left))
	x := indexOf(op, right, env.Parts())
	out := Narrow(left, func(t *Task, p int, emit Emit[Pair[K, O]]) error {
		right := &x.parts[p]
		var seen []bool
		if unmatched != nil {
			seen = make([]bool, right.keys.Len())
		}
		var found []int32 // the entries of the chunk's keys
		next := 0
		lookedUp := Narrow(left, func(t *Task, p int, emit Emit[Pair[K, L]]) error {
			return left.scan(t, p, func(chunk []Pair[K, L]) error {
				t.Enter(op, 0)
				found, next = table.FindAll(right.keys, chunk, found[:0]), 0
				return emit(chunk)
			})
		})
		err := FlatMapAppend(op, lookedUp, func(dst []Pair[K, O], l Pair[K, L]) []Pair[K, O] {
			at := int(found[next])
			if next++; seen != nil && at >= 0 {
				seen[at] = true
			}
			return match(dst, l, right.at(at))
		}).scan(t, p, emit)
		if err != nil || unmatched == nil {
			return err
		}
		t.Enter(op, 0)
		var rest []Pair[K, O]
		for at, r := range right.keys.All() {
			if !seen[at] {
				rest = unmatched(rest, Pair[K, []R]{Key: r.Key, Value: right.at(at)})
			}
		}
		return EmitAll(t, rest, emit)
	})
	out.prepare = func(ctx context.Context) error {
		if err := left.prepare(ctx); err != nil {
			return err
		}
		return x.build(ctx)
	}
	return Keyed(out)
}

// join pairs each key's left and right values through row. keepLeft and keepRight say whether the
// values of that side are kept when the other has none.
func join[K comparable, L, R, O any](op *Op, left *Data[Pair[K, L]], right *Data[Pair[K, R]], keepLeft, keepRight bool,
	row func(record.Optional[L], record.Optional[R]) O,
) *Data[Pair[K, O]] {
	if isStatic(left.env, right.env) {
		return joinOnRight(op, right, left, keepRight, keepLeft, func(r record.Optional[R], l record.Optional[L]) O { return row(l, r) })
	}
	return joinOnRight(op, left, right, keepLeft, keepRight, row)
}

// isStatic reports whether a stands alone while b is a job's, which makes a the side to index.
func isStatic(a, b *Env) bool { return !a.Job && b.Job }

func joinOnRight[K comparable, L, R, O any](op *Op, left *Data[Pair[K, L]], right *Data[Pair[K, R]], keepLeft, keepRight bool,
	row func(record.Optional[L], record.Optional[R]) O,
) *Data[Pair[K, O]] {
	pairUp := func(dst []Pair[K, O], key K, l record.Optional[L], values []R) []Pair[K, O] {
		for _, r := range values {
			dst = append(dst, Pair[K, O]{Key: key, Value: row(l, some(r))})
		}
		return dst
	}
	var unmatched func([]Pair[K, O], Pair[K, []R]) []Pair[K, O]
	if keepRight {
		unmatched = func(dst []Pair[K, O], r Pair[K, []R]) []Pair[K, O] {
			return pairUp(dst, r.Key, record.Optional[L]{}, r.Value)
		}
	}
	return probe(op, left, right, func(dst []Pair[K, O], l Pair[K, L], values []R) []Pair[K, O] {
		if len(values) == 0 && keepLeft {
			return append(dst, Pair[K, O]{Key: l.Key, Value: row(some(l.Value), record.Optional[R]{})})
		}
		return pairUp(dst, l.Key, some(l.Value), values)
	}, unmatched)
}

func some[T any](v T) record.Optional[T] { return record.Optional[T]{Value: v, Valid: true} }

func joined[L, R any](l L, r R) record.Joined[L, R] { return record.Joined[L, R]{Left: l, Right: r} }

// Join is the inner join.
func Join[K comparable, L, R any](op *Op, left *Data[Pair[K, L]], right *Data[Pair[K, R]]) *Data[Pair[K, record.Joined[L, R]]] {
	return join(op, left, right, false, false, func(l record.Optional[L], r record.Optional[R]) record.Joined[L, R] {
		return joined(l.Value, r.Value)
	})
}

// LeftOuterJoin also keeps the left values that have no partner.
func LeftOuterJoin[K comparable, L, R any](op *Op, left *Data[Pair[K, L]], right *Data[Pair[K, R]],
) *Data[Pair[K, record.Joined[L, record.Optional[R]]]] {
	return join(op, left, right, true, false, func(l record.Optional[L], r record.Optional[R]) record.Joined[L, record.Optional[R]] {
		return joined(l.Value, r)
	})
}

// RightOuterJoin also keeps the right values that have no partner.
func RightOuterJoin[K comparable, L, R any](op *Op, left *Data[Pair[K, L]], right *Data[Pair[K, R]],
) *Data[Pair[K, record.Joined[record.Optional[L], R]]] {
	return join(op, left, right, false, true, func(l record.Optional[L], r record.Optional[R]) record.Joined[record.Optional[L], R] {
		return joined(l, r.Value)
	})
}

// FullOuterJoin also keeps the values of either side that have no partner.
func FullOuterJoin[K comparable, L, R any](op *Op, left *Data[Pair[K, L]], right *Data[Pair[K, R]],
) *Data[Pair[K, record.Joined[record.Optional[L], record.Optional[R]]]] {
	return join(op, left, right, true, true, joined[record.Optional[L], record.Optional[R]])
}

// CoGroup gathers each key's values on both sides.
func CoGroup[K comparable, L, R any](op *Op, left *Data[Pair[K, L]], right *Data[Pair[K, R]]) *Data[Pair[K, record.Joined[[]L, []R]]] {
	if isStatic(left.env, right.env) {
		return coGroupOnRight(op, right, left, func(r []R, l []L) record.Joined[[]L, []R] { return joined(l, r) })
	}
	return coGroupOnRight(op, left, right, joined[[]L, []R])
}

// coGroupOnRight copies the index's slices, which users may sort.
func coGroupOnRight[K comparable, L, R, O any](op *Op, left *Data[Pair[K, L]], right *Data[Pair[K, R]], row func([]L, []R) O) *Data[Pair[K, O]] {
	return probe(op, GroupByKey(op, left), right,
		func(dst []Pair[K, O], l Pair[K, []L], r []R) []Pair[K, O] {
			return append(dst, Pair[K, O]{Key: l.Key, Value: row(l.Value, slices.Clone(r))})
		},
		func(dst []Pair[K, O], r Pair[K, []R]) []Pair[K, O] {
			return append(dst, Pair[K, O]{Key: r.Key, Value: row(nil, slices.Clone(r.Value))})
		})
}

// SubtractByKey keeps the left pairs whose key right does not have.
func SubtractByKey[K comparable, L, R any](op *Op, left *Data[Pair[K, L]], right *Data[Pair[K, R]]) *Data[Pair[K, L]] {
	return probe(op, left, right, func(dst []Pair[K, L], l Pair[K, L], r []R) []Pair[K, L] {
		if len(r) > 0 {
			return dst
		}
		return append(dst, l)
	}, nil)
}

// Intersection keeps the records that both have, once each.
func Intersection[T comparable](op *Op, a, b *Data[T]) *Data[T] {
	return Keys(Join(op, CountByValue(op, a), CountByValue(op, b)))
}
