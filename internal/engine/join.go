package engine

import (
	"context"

	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
)

// Joining says how two collections of pairs are joined.
type Joining struct {
	Key  *table.Key
	Type *raw.Type // of its results: a pair whose value is a record.Joined
	// KeepLeft and KeepRight say whether the values of that side are kept when the other has none.
	// The other side of a result is then a record.Optional.
	KeepLeft, KeepRight bool
	// Groups says that a result has a slice of all its key's values on each side.
	Groups bool
}

// Side is the place of one side's value in the result of a join.
type Side struct {
	raw.Field
	valid uintptr // the offset of the flag that says it is there; 0 if it always is
}

// SideOf returns the side of a record.Joined, which lies at offset in a result.
func SideOf(joined *raw.Type, offset uintptr, name string, optional bool) Side {
	s := Side{Field: joined.Field(name)}
	s.Offset += offset
	if optional {
		s.valid, s.Type = s.Offset+s.Field.Field("Valid").Offset, s.Field.Field("Value").Type
	}
	return s
}

// Set copies a value into a result.
func (s Side) Set(result, value raw.Ref) {
	s.Move(s.In(result), value)
	if s.valid != 0 {
		*raw.At[bool](result.Add(s.valid)) = true
	}
}

// Apply joins two collections. One that stands alone, beside one of a job, is the one that is indexed.
func (j Joining) Apply(op *Op, left, right *Data) *Data {
	joined := j.Type.Field("Value")
	streamed := SideOf(joined.Type, joined.Offset, "Left", j.KeepRight && !j.Groups)
	indexed := SideOf(joined.Type, joined.Offset, "Right", j.KeepLeft && !j.Groups)
	keepStreamed, keepIndexed := j.KeepLeft, j.KeepRight
	if !left.env.inJob() && right.env.inJob() {
		left, right, streamed, indexed, keepStreamed, keepIndexed = right, left, indexed, streamed, keepIndexed, keepStreamed
	}
	if j.Groups {
		left = GroupByKey(op, j.Key, left)
	}
	value, element := left.Type.Field("Value"), right.Type.Field("Value").Type
	// pairUp puts out the results of a key. Its record is nil if only the index has that key.
	pairUp := func(out *Emitter, key, record raw.Ref, partners raw.Slice) {
		add := func() raw.Ref {
			result := out.Add()
			j.Key.Move(result, key)
			if !record.IsNil() {
				streamed.Set(result, value.In(record))
			}
			return result
		}
		switch {
		case j.Groups:
			*raw.At[raw.Slice](indexed.In(add())) = element.Clone(partners) // users may sort it
		case partners.Len == 0 && keepStreamed:
			add()
		default:
			for i := range partners.Len {
				indexed.Set(add(), element.At(partners, i))
			}
		}
	}
	return probe(op, j.Key, j.Type, left, right, keepIndexed, pairUp)
}

// SubtractByKey keeps the left pairs whose key right does not have.
func SubtractByKey(op *Op, key *table.Key, left, right *Data) *Data {
	return probe(op, key, left.Type, left, right, false, func(out *Emitter, _, record raw.Ref, partners raw.Slice) {
		if partners.Len == 0 {
			left.Type.Move(out.Add(), record)
		}
	})
}

// Distinct drops repeated records.
func Distinct(op *Op, key *table.Key, d *Data) *Data {
	return Project(op, Counting(key).Apply(op, d), "Key")
}

// Intersection keeps the records that both have, once each.
func Intersection(op *Op, key *table.Key, a, b *Data) *Data {
	a, b = Counting(key).Apply(op, a), Counting(key).Apply(op, b)
	out := probe(op, key, key.Type, a, b, false, func(out *Emitter, k, _ raw.Ref, partners raw.Slice) {
		if partners.Len > 0 {
			key.Move(out.Add(), k)
		}
	})
	out.keyed = false
	return out
}

// probe streams left past an index of right. Each left record goes to match with its key's right
// values, if any. With unmatched, match then gets the right keys that left does not have, with no record.
func probe(op *Op, key *table.Key, typ *raw.Type, left, right *Data, unmatched bool,
	match func(out *Emitter, key, record raw.Ref, partners raw.Slice),
) *Data {
	env := shared(left.env, right.env)
	left = PartitionByKey(op, key, In(env, left), false)
	x, order := indexOf(op, key, right, env.Parts()), &ranking{inputs: []*Data{left, right}, steps: left.steps() + 1}
	results := Narrow(left, typ, func(t *Task, p int, emit Emit) error {
		right, out := &x.parts[p], NewEmitter(t, op, typ, emit)
		var seen []bool
		if unmatched {
			seen = make([]bool, right.keys.Len())
		}
		var found []int32
		err := left.scan(t, p, func(chunk raw.Slice) error {
			t.Enter(op)
			found = right.keys.FindAll(left.Type.Column(chunk, 0), found[:0])
			for i, at := range found {
				if unmatched && at >= 0 {
					seen[at] = true
				}
				record := left.Type.At(chunk, i)
				match(out, record, record, right.at(int(at)))
				if out.err != nil {
					break
				}
			}
			return out.Flush()
		})
		if err != nil || !unmatched {
			return err
		}
		out.ranked = order.on && len(left.homes) > 1
		return out.settle(order, key, func(out *Emitter) {
			for at := range seen {
				if !seen[at] {
					out.About(right.keys.Key(at))
					match(out, right.keys.Key(at), raw.Ref{}, right.at(at))
				}
			}
		})
	})
	results.prepare = Once(func(ctx context.Context) error {
		order.begin()
		if err := left.prepare(ctx); err != nil {
			return err
		}
		return x.build(ctx)
	})
	return results.markKeyed(order)
}
