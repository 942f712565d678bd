package cluster

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/millrace/millrace/internal/mesh"
)

// round implements mesh.Round for one view.
type round struct {
	node    *node
	session *session
	view    view
	self    int
	id      string // the same on all its members, and unlike any other round's of any job
	peers   []*peer

	ctx        context.Context
	end        context.CancelCauseFunc
	goroutines sync.WaitGroup
	newcomer   context.Context
	whole      atomic.Bool // every stream has been opened

	// swapping is held through a Swap: the leader may start a batch while this node is still in the
	// one that began the epoch.
	swapping sync.Mutex
	torn     bool // a Swap was given up half way, so the streams are out of step

	receiving sync.Mutex // guards listener, and each peer's received
	listener  func(from int, message []byte)
}

func newRound(n *node, s *session, v view) *round {
	r := &round{
		node: n, session: s, view: v, self: v.index(s.key),
		id: fmt.Sprintf("%s@%d", v.members[0].key, v.revision),
	}
	r.ctx, r.end = context.WithCancelCause(context.Background())
	for _, m := range v.members {
		r.peers = append(r.peers, newPeer(m.Address))
	}
	newcomer, announce := context.WithCancel(context.Background())
	r.newcomer = newcomer
	r.goroutines.Go(func() { r.follow(announce) })
	return r
}

// follow ends the round when etcd says that it is over.
func (r *round) follow(announce func()) {
	for {
		v, changed := r.session.latest()
		switch gone := slices.IndexFunc(r.view.members, func(m member) bool { return v.index(m.key) < 0 }); {
		case gone >= 0:
			r.end(mesh.Outagef("the node at %s has left", r.view.members[gone].Address))
		case v.signalled > r.view.revision:
			r.end(mesh.Outagef("a node has called for a new epoch"))
		case v.revision > r.view.revision:
			announce()
		}
		select {
		case <-changed:
		case <-r.session.ctx.Done():
			r.end(mesh.Outagef("%v", context.Cause(r.session.ctx)))
			return
		case <-r.ctx.Done():
			return
		}
	}
}

// connect reports whether a stream to every other member was opened. Each node dials the older ones.
func (r *round) connect(ctx context.Context) bool {
	for _, p := range r.peers[:r.self] {
		r.goroutines.Go(func() { r.dial(p) })
	}
	for i, p := range r.peers {
		if i == r.self {
			continue
		}
		select {
		case <-p.connected:
		case <-r.newcomer.Done(): // the others may have gone straight to its round
			return false
		case <-r.ctx.Done():
			return false
		case <-ctx.Done():
			return false
		}
	}
	r.whole.Store(true)
	return true
}

func (r *round) close() {
	r.end(mesh.Outagef("the epoch has ended"))
	r.goroutines.Wait()
}

func (r *round) Nodes() int                { return len(r.peers) }
func (r *round) Self() int                 { return r.self }
func (r *round) Context() context.Context  { return r.ctx }
func (r *round) Newcomer() context.Context { return r.newcomer }

func (r *round) Members() (addresses []string) {
	for _, p := range r.peers {
		addresses = append(addresses, p.address)
	}
	return addresses
}

func (r *round) Workers() int {
	return max(slices.MinFunc(r.view.members, func(a, b member) int { return a.Workers - b.Workers }).Workers, 1)
}

func (r *round) Confirm(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, r.node.cfg.Lease)
	defer cancel()
	if done, err := r.node.etcd.Txn(ctx).If(r.session.listed()).Commit(); err != nil {
		return mesh.Outagef("%w", r.node.etcdError(err))
	} else if !done.Succeeded {
		return mesh.Outagef("etcd no longer lists this node")
	}
	return nil
}

func (r *round) Conclude(ctx context.Context, dismiss []int, verdict string) {
	sig := signal{Verdict: verdict}
	for _, i := range dismiss {
		sig.Dismissed = append(sig.Dismissed, r.view.members[i].key)
	}
	r.session.signal(ctx, sig)
}
