// Package table joins streams to data that changes, and keeps results that change with it.
//
// A [Table] has a row for each key. Begin with [Latest], [From] or [Fold], which make one from a stream.
// [JoinStream] looks a stream's records up in it. [Join], [JoinForeignKey], [Aggregate] and [TopN] make
// tables from tables, and keep them equal to what computing them afresh would give. [Table.Changes] and
// [Table.View] get the rows out again. For a small value that every worker needs, use [Broadcast].
// For the row that a key had at a record's event time, use eventtime.JoinAsOf.
//
// The functions that you give to this package must depend on their arguments alone, and must not change a
// row. They are called again for a row when it is replaced, deleted or looked up.
package table
