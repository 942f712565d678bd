// Package nats reads and writes the streams of NATS JetStream.
//
// Begin with [Source] and [Sink]. With a checkpoint a source reads each message once. The checkpoint,
// and no durable consumer, says where it goes on, so a stream must keep its messages for as long as the
// job may be down or behind. A sink stores each message once within the limit that [Sink] states.
// TLS and authentication are set with the options of the client library, nats.go.
package nats
