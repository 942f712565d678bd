// Package postgres writes streams to PostgreSQL, exactly once when the job has a checkpoint.
//
// Begin with [CopySink] to append rows, [UpsertSink] to replace or add to them, or [Sink] for SQL of
// your own. Each batch goes in one transaction with its entry in a ledger table, so a replay applies
// nothing twice. The ledger belongs with the checkpoint: keep, restore or remove the two together.
//
// An outage is tried again while the job holds its input back. An error that cannot pass, such as a
// missing column or a broken constraint, ends the job, and errors.As finds its *pgconn.PgError.
package postgres
