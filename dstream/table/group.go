package table

import (
	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/internal/engine/raw"
)

// Aggregate returns the table of a total for each group of rows. A total starts as the zero value. A new row
// is taken in with add, and one that is replaced or deleted is taken out of its old group with remove, which
// must undo add whatever came between. Both may change the total in place. A group goes with its last row.
//
// Sums of floats drift as rows come and go, so count in integers where totals must be exact. A minimum or a
// maximum cannot be undone; use [TopN] for those.
func Aggregate[K, G comparable, V, A any](t *Table[K, V], group func(K, V) G, add, remove func(total A, row V) A) *Table[G, A] {
	return &Table[G, A]{table: t.table.Aggregate(rowKeyer(group), raw.TypeFor[A](), folder(add), folder(remove), add, remove)}
}

// TopN returns the table of each group's first n rows, with their keys, in the order that slices.SortFunc
// would give them with compare. When one of them goes, the next moves up. Rows that compare equal are
// ordered by a hash of their keys, which is the same in every run.
//
// A changed row costs n steps, plus the logarithm of its group's size.
func TopN[K, G comparable, V any](t *Table[K, V], group func(K, V) G, n int, compare func(a, b V) int) *Table[G, []dstream.Pair[K, V]] {
	erased := func(a, b raw.Ref) int { return compare(*raw.At[V](a), *raw.At[V](b)) }
	return &Table[G, []dstream.Pair[K, V]]{table: t.table.TopN(grouping(group), raw.TypeFor[dstream.Pair[K, V]](), n, erased, compare)}
}
