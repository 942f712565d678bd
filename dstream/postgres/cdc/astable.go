package cdc

import (
	"github.com/millrace/millrace/dstream"
	tables "github.com/millrace/millrace/dstream/table"
)

// AsTable returns a table that mirrors the one that changes come from. key must use only the columns of that
// table's primary key or replica identity, since the old row of a change may have no others.
func AsTable[R any, K comparable](changes *dstream.DStream[Change[R]], key func(R) K) *tables.Table[K, R] {
	return tables.From(dstream.FlatMapAppend(changes, func(dst []dstream.Change[K, R], c Change[R]) []dstream.Change[K, R] {
		if c.Op == Truncate {
			return append(dst, dstream.Change[K, R]{Op: dstream.Clear})
		}
		if c.Op == Delete || c.Op == Update && key(c.Old) != key(c.Row) {
			dst = append(dst, dstream.Change[K, R]{Op: dstream.Delete, Key: key(c.Old)})
		}
		if c.Op == Delete {
			return dst
		}
		return append(dst, dstream.Change[K, R]{Key: key(c.Row), Value: c.Row})
	}))
}
