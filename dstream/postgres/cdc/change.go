package cdc

import (
	"cmp"
	"fmt"
	"time"
)

// Change is one change to a table whose rows have the type R.
type Change[R any] struct {
	Op Op
	// Row is the whole row after an Insert or an Update.
	Row R
	// Old is the row before an Update or a Delete. It is whole if the table has REPLICA IDENTITY FULL.
	// Otherwise KeyOnly is true, and only the fields of the table's key are set.
	Old     R
	KeyOnly bool
	// Snapshot marks an Insert of a row that was there before the capture began.
	Snapshot bool
	// Time is when the transaction committed, or when the snapshot was taken, by the server's clock.
	Time     time.Time
	Position Position
}

// Op is the kind of a change.
type Op uint8

// The kinds. A Truncate removes all rows of the table.
const (
	Insert Op = iota + 1
	Update
	Delete
	Truncate
)

// String returns the kind's name in lower case.
func (op Op) String() string {
	if op < Insert || op > Truncate {
		return fmt.Sprintf("Op(%d)", uint8(op))
	}
	return [...]string{"insert", "update", "delete", "truncate"}[op-Insert]
}

// Position is a change's place among those to all the tables of one [Source].
type Position struct {
	// LSN is the place in the WAL of the transaction's commit, or of the snapshot.
	LSN uint64
	// Index rises within a transaction, and within the snapshot.
	Index int64
}

// Compare returns -1 if p comes before q, 1 if it comes after, and 0 if they are the same.
func (p Position) Compare(q Position) int {
	return cmp.Or(cmp.Compare(p.LSN, q.LSN), cmp.Compare(p.Index, q.Index))
}

// header is a Change without its rows.
type header = Change[struct{}]

func changeOf[R any](h header) Change[R] {
	return Change[R]{Op: h.Op, KeyOnly: h.KeyOnly, Snapshot: h.Snapshot, Time: h.Time, Position: h.Position}
}

// record is a change to any of the tables.
type record struct {
	table    int // the index in source.tables
	position *Position
	change   any // a pointer to a Change, or to a struct around one, into which position points
}
