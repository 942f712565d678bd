// Package cdc follows the changes to PostgreSQL tables, as typed streams.
//
// Begin with [Source], and call [Table] for each table. A stream has the table's rows as of one moment,
// the snapshot, and then every later insert, update, delete and truncate. With a checkpoint each comes
// once, across crashes, and all the changes of a transaction are in the same batch. In place of Table,
// [Mirror] gives the rows themselves, as a table that can be joined and aggregated.
//
// The server needs wal_level = logical. It keeps its write-ahead log (WAL) for the source in a
// replication slot, which belongs with the checkpoint. The WAL grows for as long as the job is down, so
// drop the slot, with pg_drop_replication_slot, when you retire the job or its checkpoint.
package cdc
