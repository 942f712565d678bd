// Package mqtt receives messages from an MQTT 5 broker.
//
// Begin with [Source]. With a checkpoint, a message is acknowledged only once it is in the job's log, so
// one that was published with QoS 1 or 2 is not lost, and a crash or a broken connection may bring it
// twice. The broker keeps what is unacknowledged in the job's session: it must store sessions, and let
// them queue as many messages as may come while the job is down or behind.
package mqtt
