// Package kafka reads and writes Apache Kafka topics, exactly once when the job has a checkpoint.
//
// Begin with [Source] and [Sink]. The checkpoint, and no consumer group, says where a source goes on,
// so a topic must keep its records for as long as the job may be down or behind. Whoever reads a
// sink's topic must do so with the isolation level read_committed, or it also sees aborted tries.
// TLS, authentication and tuning are set with the options of the client library, franz-go's kgo.
package kafka
