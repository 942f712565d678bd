// Package eventtime computes on the times that records carry, and not on when they arrive: windows,
// timers, deduplication and joins that give the same results live and when an old log is replayed.
//
// Begin with [Assign], which gives a stream its event time and a watermark: the time before which no
// more records are expected. It moves after each batch, and whatever waits for it, such as a window,
// then closes in that same batch. Go on with [Count], [Summarize], [Deduplicate], [Process] or [Join], and
// leave through [Stream.WriteTo] or [Stream.Records]. New jobs should give Assign [WithLateRecords] and
// Process [WithTimeOrder]. For records that carry no time, begin with [AssignBatchTime].
//
// Your functions run on several goroutines, and again for a batch that is replayed, so they must depend
// on their arguments alone. With a checkpoint, keys and all that an operator holds must be storable.
package eventtime
