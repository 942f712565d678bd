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
//
// [Aggregate], [TopN] and the joins on a foreign key first try each row by itself, and leave out one on which a
// function panics. In a join that row has no partner. A panic in Aggregate's remove still ends the job. Their state
// depends on what they have left out. So when you add the policy, take it away or mend the function, give the
// operator a new name and drop the old one with dstream.WithDroppedState. It is then computed again.
func (t *Table[K, V]) OnError(policy dstream.ErrorPolicy) *Table[K, V] {
	t.table.Operator().OnError(graph.Policy(policy))
	return t
}

// OnError says what the value does with a record on which its function panics, and returns s. It takes
// dstream.Skip. What the function has changed in place before the panic stays changed.
func (s *Shared[S]) OnError(policy dstream.ErrorPolicy) *Shared[S] {
	s.vertex.OnError(graph.Policy(policy))
	return s
}

// DeadLetters gives t the policy dstream.DeadLetter, and returns the records of in on which t fails.
// [Latest] or [Fold] must have made t from in. The result must reach an output.
func DeadLetters[T any, K comparable, V any](in *dstream.DStream[T], t *Table[K, V]) *dstream.DStream[dstream.Letter[T]] {
	return stream[dstream.Letter[T]](operator.Letters(vertex(in), t.table.Operator(), raw.TypeFor[dstream.Letter[T]]()))
}
