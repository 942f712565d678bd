package dstream

import "fmt"

// Change is a change to a table that has a row of type V for each key. Package table makes tables from
// such changes, and turns them back into changes.
type Change[K, V any] struct {
	Key K `json:"key"`
	// Value is the new row. In a Delete that a table has put out, it is the row that was deleted.
	Value V        `json:"value"`
	Op    ChangeOp `json:"op"`
}

// ChangeOp is the kind of a [Change].
type ChangeOp uint8

// The kinds.
const (
	Upsert ChangeOp = iota // give the key this row, in place of any that it has
	Delete                 // remove the key's row, if it has one
	Clear                  // remove all rows; a table puts that out as a Delete of each
)

// String returns the kind's name in lower case.
func (op ChangeOp) String() string {
	if op > Clear {
		return fmt.Sprintf("ChangeOp(%d)", uint8(op))
	}
	return [...]string{"upsert", "delete", "clear"}[op]
}

// Operation returns c.Op. A sink whose rows may have any type tells a change by this method.
func (c Change[K, V]) Operation() ChangeOp { return c.Op }

// String gives an upsert as key=value, a delete as -key, and a clear as -*.
func (c Change[K, V]) String() string {
	switch c.Op {
	case Delete:
		return fmt.Sprintf("-%v", c.Key)
	case Clear:
		return "-*"
	}
	return fmt.Sprintf("%v=%v", c.Key, c.Value)
}
