package memnet

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/millrace/millrace/internal/mesh"
)

// inboxSize bounds the messages on their way to one node. Past it the round ends.
const inboxSize = 256

// round implements mesh.Round for one node.
type round struct {
	nodes   []*Node
	peers   []*round // each node's side of this round
	self    int
	workers int

	ctx      context.Context
	end      context.CancelCauseFunc
	newcomer context.Context
	announce context.CancelFunc

	swapping chan struct{} // held through a Swap; a mutex would keep a bubble's clock from moving
	torn     bool          // a Swap was given up half way
	swapped  []chan parcel // by sender, which is never more than one Swap ahead

	inbox     chan parcel
	receiving sync.Mutex // guards listener, and is held while that runs
	listener  func(from int, message []byte)
}

type parcel struct {
	from int
	data []byte
	due  time.Time
}

func newRounds(nodes []*Node) []*round {
	workers := nodes[0].host.Workers
	for _, m := range nodes {
		workers = min(workers, m.host.Workers)
	}
	peers := make([]*round, len(nodes))
	for i := range peers {
		r := &round{nodes: nodes, peers: peers, self: i, workers: workers, swapping: make(chan struct{}, 1), inbox: make(chan parcel, inboxSize)}
		r.ctx, r.end = context.WithCancelCause(context.Background())
		r.newcomer, r.announce = context.WithCancel(context.Background())
		for range nodes {
			r.swapped = append(r.swapped, make(chan parcel, 2))
		}
		peers[i] = r
	}
	return peers
}

// endForReachable ends the round on the nodes that are not cut off.
func (r *round) endForReachable(cause error) {
	for i, peer := range r.peers {
		if !r.nodes[i].cut.Load() {
			peer.end(cause)
		}
	}
}

func (r *round) Nodes() int                { return len(r.nodes) }
func (r *round) Self() int                 { return r.self }
func (r *round) Workers() int              { return r.workers }
func (r *round) Context() context.Context  { return r.ctx }
func (r *round) Newcomer() context.Context { return r.newcomer }

func (r *round) Members() (addresses []string) {
	for _, m := range r.nodes {
		addresses = append(addresses, m.address)
	}
	return addresses
}

func (r *round) Confirm(context.Context) error {
	m := r.nodes[r.self]
	m.net.mu.Lock()
	defer m.net.mu.Unlock()
	return r.confirm()
}

func (r *round) confirm() error {
	if m := r.nodes[r.self]; m.cut.Load() || !m.isMember() {
		return mesh.Outagef("%s cannot confirm that it is a member", m.address)
	}
	return nil
}

func (r *round) Conclude(_ context.Context, dismiss []int, verdict string) {
	net := r.nodes[r.self].net
	net.mu.Lock()
	defer net.mu.Unlock()
	if r.confirm() != nil {
		return
	}
	r.endForReachable(mesh.Outagef("a node has called for a new epoch"))
	for _, i := range dismiss {
		m := r.nodes[i]
		if m.isMember() && !m.cut.Load() {
			m.dismissal, m.waiting = &mesh.Dismissal{Verdict: verdict}, false
			m.signal()
		}
	}
	for _, i := range dismiss {
		r.nodes[i].drop()
	}
}

// post puts data on its way to a node, unless either end is cut off.
func (r *round) post(to int, queue chan<- parcel, data []byte) {
	m := r.nodes[r.self]
	if m.cut.Load() || r.nodes[to].cut.Load() || r.ctx.Err() != nil {
		return
	}
	select {
	case queue <- parcel{r.self, bytes.Clone(data), time.Now().Add(time.Duration(m.net.latency.Load()))}:
	default:
		r.endForReachable(mesh.Outagef("%s takes no more messages", r.nodes[to].address))
	}
}

// await returns the next parcel of a queue, once it has arrived.
func (r *round) await(ctx context.Context, queue <-chan parcel) (p parcel, err error) {
	var arrived <-chan time.Time
	for {
		select {
		case p = <-queue:
			if !p.due.After(time.Now()) {
				return p, nil
			}
			queue, arrived = nil, time.After(time.Until(p.due))
		case <-arrived:
			return p, nil
		case <-ctx.Done():
			return p, context.Cause(ctx)
		case <-r.ctx.Done():
			return p, context.Cause(r.ctx)
		}
	}
}

func (r *round) Send(to int, message []byte) { r.post(to, r.peers[to].inbox, message) }

func (r *round) Listen(listener func(from int, message []byte)) {
	r.receiving.Lock()
	defer r.receiving.Unlock()
	if r.listener == nil {
		go r.deliver()
	}
	r.listener = listener
}

func (r *round) deliver() {
	for {
		p, err := r.await(r.ctx, r.inbox)
		if err != nil {
			return
		}
		r.receiving.Lock()
		r.listener(p.from, p.data)
		r.receiving.Unlock()
	}
}

func (r *round) Swap(ctx context.Context, out [][]byte) ([][]byte, error) {
	r.swapping <- struct{}{}
	defer func() { <-r.swapping }()
	if r.ctx.Err() != nil {
		return nil, context.Cause(r.ctx)
	}
	if r.torn {
		return nil, errors.New("memnet: an earlier exchange of records was cancelled on this node alone")
	}
	r.torn = true
	for to, peer := range r.peers {
		if to != r.self {
			r.post(to, peer.swapped[r.self], out[to])
		}
	}
	in := make([][]byte, len(r.peers))
	for from, queue := range r.swapped {
		if from == r.self {
			continue
		}
		p, err := r.await(ctx, queue)
		if err != nil {
			return nil, err
		}
		in[from] = p.data
	}
	r.torn = false
	return in, nil
}
