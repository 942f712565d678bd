package engine

import (
	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
)

// A panic in a merge does not say which of its two arguments is at fault, and which values meet depends on the
// partitions. So an operator that sets records aside first merges each record with a copy of itself. That blames
// the same records in any layout, and before any has become part of a result.

var indexKey = table.KeyFor[int]()

// Screen returns d without the records that r cannot merge with themselves, if op sets records aside.
func (r Reducer) Screen(op *Op, d *Data) *Data {
	if !op.Tolerating() {
		return d
	}
	fresh := clone.Mutable(d.Type)
	return Screen(op, d, func(chunk raw.Slice) {
		copies := d.Type.Column(d.Type.Clone(chunk), 0)
		fresh.All(copies)
		for i := range chunk.Len {
			r.One(copies.At(i), d.Type.At(chunk, i))
		}
	})
}

// Screen returns d without the pairs whose value cannot start a key and then be added to it, if op sets records aside.
func (c Combining) Screen(op *Op, d *Data) *Data {
	if c.counts || !op.Tolerating() {
		return d
	}
	value := d.Type.Field("Value")
	fresh := clone.Mutable(value.Type)
	return Screen(op, d, func(chunk raw.Slice) {
		indexes := make([]int, chunk.Len)
		for i := range indexes {
			indexes[i] = i
		}
		keys, copies := indexKey.Column(raw.Erase(indexes), 0), d.Type.Column(d.Type.Clone(chunk), value.Offset)
		fresh.All(copies)
		scratch := table.NewCombiner(indexKey, c.Value)
		scratch.Fold(keys, copies, c.add)
		scratch.Fold(keys, d.Type.Column(chunk, value.Offset), c.add)
	})
}
