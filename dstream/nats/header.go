package nats

import (
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// ReceivedHeader is added by a source to a message that came with headers for the server, such as
// Nats-Rollup or Nats-TTL, and has the value "name: value" for each. A sink leaves out those that it
// lists, so that a publisher's orders to one stream are not obeyed by another. Headers that the job
// sets itself are sent. To forward the others too, delete this one from a copy of the header.
const ReceivedHeader = "Millrace-Received"

const serverPrefix = "Nats-"

// neverSent reports whether a header is the sink's own to set, or a condition or an atomic batch under
// which a message was first published.
func neverSent(key string) bool {
	return key == ReceivedHeader || key == jetstream.MsgIDHeader || strings.HasPrefix(key, "Nats-Expected-") || strings.HasPrefix(key, "Nats-Batch-")
}

// markReceived adds the ReceivedHeader, if there is anything for it to list.
func markReceived(header nats.Header) {
	var orders []string
	for key, values := range header {
		if len(key) < len(serverPrefix) || !strings.EqualFold(key[:len(serverPrefix)], serverPrefix) || neverSent(key) {
			continue
		}
		for _, value := range values {
			orders = append(orders, key+": "+value)
		}
	}
	if orders != nil {
		slices.Sort(orders) // so that a replay gives the same message
		header[ReceivedHeader] = orders
	}
}

// ownHeader copies what is to be sent of a header, for the client to add to.
func ownHeader(header nats.Header) nats.Header {
	own, received := make(nats.Header, len(header)+2), header[ReceivedHeader]
	for key, values := range header {
		if len(received) > 0 {
			values = slices.DeleteFunc(slices.Clone(values), func(value string) bool { return slices.Contains(received, key+": "+value) })
		}
		if len(values) > 0 && !neverSent(key) {
			own[key] = values
		}
	}
	return own
}
