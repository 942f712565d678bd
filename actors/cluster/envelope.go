package cluster

import (
	"errors"
	"fmt"

	"github.com/fxamacker/cbor/v2"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// maxMessage bounds one of the actors' messages. The largest lists a batch's blocks, at some 200
// bytes each.
const maxMessage = 64 << 20

// envelope is all that travels over Proto.Actor remote, as CBOR in one protobuf type: a type that the
// receiver does not know would end its stream.
type envelope struct {
	_     struct{} `cbor:",toarray"`
	Round string
	From  int
	// Number counts a round's envelopes from one node to another, from 1. Proto.Actor drops what is
	// under way when a connection breaks, and then goes on with a new one.
	Number  uint64
	Message []byte
}

func (e envelope) seal() *wrapperspb.BytesValue {
	data, _ := cbor.Marshal(e) // plain data
	return wrapperspb.Bytes(data)
}

func unseal(sealed *wrapperspb.BytesValue) (e envelope, err error) {
	err = cbor.Unmarshal(sealed.GetValue(), &e)
	return e, err
}

func (r *round) Listen(f func(from int, message []byte)) {
	r.receiving.Lock()
	defer r.receiving.Unlock()
	r.listener = f
}

func (r *round) Send(to int, message []byte) {
	if len(message) > maxMessage {
		r.end(fmt.Errorf("cluster: a message of %d bytes is over the limit of %d; use a shorter batch interval", len(message), maxMessage))
	}
	p := r.peers[to]
	p.sending.Lock()
	defer p.sending.Unlock()
	if r.ctx.Err() == nil {
		p.sent++
		r.node.carrier.send(p.address, envelope{Round: r.id, From: r.self, Number: p.sent, Message: message}.seal())
	}
}

// deliver takes an envelope from the carrier. It drops one that is malformed or of another round.
func (n *node) deliver(sealed *wrapperspb.BytesValue) {
	e, err := unseal(sealed)
	r, _ := n.current()
	if err != nil || r == nil || e.Round != r.id || uint(e.From) >= uint(len(r.peers)) || e.From == r.self {
		return
	}
	r.receiving.Lock()
	defer r.receiving.Unlock()
	p := r.peers[e.From]
	if p.received++; e.Number != p.received || r.listener == nil {
		r.lose(p, fmt.Errorf("message %d is missing", p.received))
	}
	if r.ctx.Err() == nil {
		r.listener(e.From, e.Message)
	}
}

// disconnected hears from the carrier that envelopes to address may have been dropped.
func (n *node) disconnected(address string) {
	if r, _ := n.current(); r != nil {
		for _, p := range r.peers {
			if p.address == address {
				r.lose(p, errors.New("messages to it may have been dropped"))
			}
		}
	}
}
