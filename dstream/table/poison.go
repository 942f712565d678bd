package table

import (
	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/operator"
)

// OnError says what the table's operator does when its function panics, and returns t. By default the job ends.
//
// [Latest] and [Fold] go on without the record, though what Fold's function has changed in place in an existing row
// stays changed. [Map] and [Table.Filter] have no row for the key, until its row changes to one that they can take.
// Start refuses a policy for [Aggregate], [TopN] and the joins on a foreign key; give it to a Map before them.
func (t *Table[K, V]) OnError(policy dstream.ErrorPolicy) *Table[K, V] {
	t.table.Operator().OnError(graph.Policy(policy))
	return t
}

// DeadLetters gives a table that [Latest] or [Fold] has made of in the policy dstream.DeadLetter, and returns the
// records on which it fails. The result must reach an output.
func DeadLetters[T any, K comparable, V any](in *dstream.DStream[T], t *Table[K, V]) *dstream.DStream[dstream.Letter[T]] {
	return stream[dstream.Letter[T]](operator.Letters(vertex(in), t.table.Operator(), raw.TypeFor[dstream.Letter[T]]()))
}
