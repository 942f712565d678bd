package nats

import (
	"time"

	"github.com/nats-io/nats.go"
)

// Message is one message of a stream. Its data and header are shared between operators, and must not
// be changed.
type Message struct {
	Subject string
	Data    []byte
	Header  nats.Header // nil for none; see also [ReceivedHeader]

	// Sequence and Timestamp say where and when the stream stored the message that a source found.
	// A sink ignores them.
	Sequence  uint64
	Timestamp time.Time
}
