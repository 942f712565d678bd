package table

import (
	"iter"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/internal/engine/raw"
	hashtable "github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/operator/relation"
)

// Table has a row of type V for each of its keys. It changes once in each batch, and is part of the job's
// checkpoint. It has no event time, so no update is ever late.
type Table[K comparable, V any] struct {
	_     [0]dstream.Pair[*K, *V]
	table *relation.Table
}

// From returns the table that changes describe. They apply in the order of their source.
func From[K comparable, V any](changes *dstream.DStream[dstream.Change[K, V]]) *Table[K, V] {
	return &Table[K, V]{table: relation.From(vertex(changes), hashtable.KeyFor[K]())}
}

// Latest returns the table of the last record with each key, in the order of their source.
func Latest[V any, K comparable](s *dstream.DStream[V], key func(V) K) *Table[K, V] {
	return &Table[K, V]{table: relation.Fold(vertex(s), "Latest", recordKeyer(key), raw.TypeFor[V](), nil, nil)}
}

// Fold returns the table in which add has taken each record into the row of its key, in the order of their
// source. A row starts as the zero value, and add may change it in place. A row is copied and stored whole
// in each batch that changes it, so it should not grow without bound.
func Fold[T any, K comparable, V any](s *dstream.DStream[T], key func(T) K, add func(row V, record T) V) *Table[K, V] {
	return &Table[K, V]{table: relation.Fold(vertex(s), "Fold", recordKeyer(key), raw.TypeFor[V](), folder(add), add)}
}

// Named gives the table's operator a name, and returns t. See [dstream.DStream.Named].
func (t *Table[K, V]) Named(name string) *Table[K, V] {
	t.table.Rename(name)
	return t
}

// Changes returns the net changes of each batch: one upsert or delete for each key whose row differs from
// what it was before the batch, by a deep comparison. A delete carries the row that was deleted.
func (t *Table[K, V]) Changes() *dstream.DStream[dstream.Change[K, V]] {
	return stream[dstream.Change[K, V]](t.table.Changes(raw.TypeFor[dstream.Change[K, V]]()))
}

// Filter returns the table of the rows for which keep returns true. It stores nothing.
func (t *Table[K, V]) Filter(keep func(K, V) bool) *Table[K, V] {
	return &Table[K, V]{table: t.table.Map("Filter", raw.TypeFor[V](), func(to, key, row raw.Ref) bool {
		*raw.At[V](to) = *raw.At[V](row)
		return keep(*raw.At[K](key), *raw.At[V](row))
	}, keep)}
}

// Map returns the table of what f makes of each row. It stores nothing.
func Map[K comparable, V, U any](t *Table[K, V], f func(K, V) U) *Table[K, U] {
	return &Table[K, U]{table: t.table.Map("Map", raw.TypeFor[U](), func(to, key, row raw.Ref) bool {
		*raw.At[U](to) = f(*raw.At[K](key), *raw.At[V](row))
		return true
	}, f)}
}

// View lets the host program read a table while the job runs. It shows the last completed batch, or the
// checkpoint before the first, and never waits. It is safe for concurrent use. Until the job's Start has
// restored the checkpoint it lacks rows, so call Start before you serve from it.
//
// Do not read it in a job's own functions, where a replay would see other rows; use [JoinStream] there.
type View[K comparable, V any] struct {
	_    [0]dstream.Pair[*K, *V]
	view *relation.View
}

// View returns a view of the table, which counts as an output. It is a second copy, which on a
// cluster every node has whole. Call it while building the graph.
func (t *Table[K, V]) View() *View[K, V] { return &View[K, V]{view: t.table.View()} }

// Get returns a copy of a key's row, or false if it has none.
func (v *View[K, V]) Get(key K) (row V, ok bool) {
	ok = v.view.Get(raw.RefOf(&key), raw.RefOf(&row))
	return row, ok
}

// All yields a copy of every key and row, all as of one batch, in no fixed order. It holds them all in memory
// meanwhile.
func (v *View[K, V]) All() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		for _, pair := range raw.As[dstream.Pair[K, V]](v.view.Pairs()) {
			if !yield(pair.Key, pair.Value) {
				return
			}
		}
	}
}
