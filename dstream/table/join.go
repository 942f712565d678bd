package table

import (
	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/operator/relation"
)

// JoinStream pairs each record of s with the current row of its key, and drops a record whose key has none.
// The current row is the one after the changes of the record's batch. A later change puts out nothing.
//
// When the join first runs, it holds the records in its state until the table's sources have read the
// backlog that they report. A source that also feeds s is not waited for.
//
// Records keep their order and their source partition, so eventtime.Assign may follow.
func JoinStream[T any, K comparable, V any](s *dstream.DStream[T], t *Table[K, V], key func(T) K) *dstream.DStream[dstream.Joined[T, V]] {
	return joinStream[dstream.Joined[T, V]]("JoinStream", vertex(s), t.table, recordKeyer(key), false)
}

// LeftJoinStream is [JoinStream] that also keeps the records whose key has no row.
func LeftJoinStream[T any, K comparable, V any](s *dstream.DStream[T], t *Table[K, V], key func(T) K,
) *dstream.DStream[dstream.Joined[T, dstream.Optional[V]]] {
	return joinStream[dstream.Joined[T, dstream.Optional[V]]]("LeftJoinStream", vertex(s), t.table, recordKeyer(key), true)
}

func joinStream[J any](kind string, in *graph.Vertex, t *relation.Table, by relation.Keyer, outer bool) *dstream.DStream[J] {
	return stream[J](t.JoinStream(kind, in, by, raw.TypeFor[J](), outer))
}

// Join returns the table of the keys that both tables have, with both rows. It stores nothing.
func Join[K comparable, L, R any](left *Table[K, L], right *Table[K, R]) *Table[K, dstream.Joined[L, R]] {
	return &Table[K, dstream.Joined[L, R]]{table: relation.Join("Join", left.table, right.table, raw.TypeFor[dstream.Joined[L, R]](), false)}
}

// LeftJoin is [Join] that also keeps the left rows with no partner.
func LeftJoin[K comparable, L, R any](left *Table[K, L], right *Table[K, R]) *Table[K, dstream.Joined[L, dstream.Optional[R]]] {
	joined := raw.TypeFor[dstream.Joined[L, dstream.Optional[R]]]()
	return &Table[K, dstream.Joined[L, dstream.Optional[R]]]{table: relation.Join("LeftJoin", left.table, right.table, joined, true)}
}

// JoinForeignKey returns the table of the left rows, under their own keys, each with the right row that
// foreignKey names. A left row is left out while there is no such row. A change to a right row costs as much
// as there are left rows that name it.
func JoinForeignKey[K, F comparable, L, R any](left *Table[K, L], right *Table[F, R], foreignKey func(K, L) F) *Table[K, dstream.Joined[L, R]] {
	joined := raw.TypeFor[dstream.Joined[L, R]]()
	return &Table[K, dstream.Joined[L, R]]{table: relation.JoinForeignKey("JoinForeignKey", left.table, right.table, grouping(foreignKey), joined, false)}
}

// LeftJoinForeignKey is [JoinForeignKey] that also keeps the left rows with no partner.
func LeftJoinForeignKey[K, F comparable, L, R any](left *Table[K, L], right *Table[F, R], foreignKey func(K, L) F,
) *Table[K, dstream.Joined[L, dstream.Optional[R]]] {
	joined := raw.TypeFor[dstream.Joined[L, dstream.Optional[R]]]()
	return &Table[K, dstream.Joined[L, dstream.Optional[R]]]{
		table: relation.JoinForeignKey("LeftJoinForeignKey", left.table, right.table, grouping(foreignKey), joined, true),
	}
}
