// Package registry reads and writes Kafka records in Avro or Protobuf, through a schema registry that
// has Confluent's interface. Such data begins with a zero byte and the id of its schema.
//
// Begin with [New], and make a [Codec] for each type with [Avro] or [Protobuf]. Call its methods in the
// functions that you give to [Decode] and [Sink]. Those tell a bad record from a registry that is down,
// which dstream.TryMap alone cannot. A replay needs the same schemas, so delete none for good.
package registry
