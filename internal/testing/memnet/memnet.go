// Package memnet stands in for machines and their network, in tests that run under testing/synctest.
//
// Begin with [Net.Node], and pass the result to dstream.WithCluster. Members come and go as they do
// with etcd: the oldest leads, and one that is lost is dropped when its lease ends.
package memnet

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/internal/mesh"
)

const (
	// Lease is how long a lost node stays a member.
	Lease = 2 * time.Second
	// stopGrace is how long a member that is asked to stop waits for a round in which to do so.
	stopGrace = 3 * time.Second
)

// Net is a cluster. The zero value has no members and no latency.
type Net struct {
	latency atomic.Int64

	mu      sync.Mutex // guards all that follows, and the nodes' fields; never held through a wait
	members []*Node    // oldest first
	made    int
}

// SetLatency sets how long a message or a swap is on its way.
func (n *Net) SetLatency(d time.Duration) { n.latency.Store(int64(d)) }

// Node returns the place of a new process, which joins when its job starts.
func (n *Net) Node() *Node {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.made++
	return &Node{net: n, address: fmt.Sprint("node", n.made), wake: make(chan struct{}, 1)}
}

// form begins a round if every member is waiting for one.
func (n *Net) form() {
	if len(n.members) == 0 || slices.ContainsFunc(n.members, func(m *Node) bool { return !m.waiting || m.cut.Load() }) {
		return
	}
	for i, r := range newRounds(slices.Clone(n.members)) {
		m := n.members[i]
		m.round, m.waiting = r, false
		m.signal()
	}
}

// Node is one process's part in a [Net]. It is a dstream.Cluster.
type Node struct {
	net     *Net
	address string
	wake    chan struct{}
	cut     atomic.Bool // nothing reaches it, and it reaches nothing

	host      mesh.Host
	waiting   bool   // for a round
	round     *round // the latest
	dismissal *mesh.Dismissal
	dead      bool
}

func (m *Node) signal() {
	select {
	case m.wake <- struct{}{}:
	default:
	}
}

func (m *Node) isMember() bool { return slices.Contains(m.net.members, m) }

// Leads reports whether the node is the oldest member.
func (m *Node) Leads() bool {
	m.net.mu.Lock()
	defer m.net.mu.Unlock()
	return slices.Index(m.net.members, m) == 0
}

// Open implements mesh.Cluster.
func (m *Node) Open(host mesh.Host) (mesh.Node, error) {
	m.net.mu.Lock()
	defer m.net.mu.Unlock()
	m.host = host
	return m, nil
}

// Next implements mesh.Node.
func (m *Node) Next(ctx context.Context) (mesh.Round, error) {
	m.net.mu.Lock()
	m.hangUp()
	m.round, m.waiting = nil, true
	m.net.mu.Unlock()

	var overdue <-chan time.Time
	for stopping := m.host.Stopping.Done(); ; {
		r, err := m.poll()
		if err != nil {
			return nil, err
		}
		if r != nil {
			return r, nil
		}
		select {
		case <-m.wake:
		case <-stopping:
			stopping, overdue = nil, time.After(stopGrace)
		case <-overdue:
			return nil, &mesh.Dismissal{}
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// poll joins if need be, and returns the node's next round if that has begun.
func (m *Node) poll() (*round, error) {
	m.net.mu.Lock()
	defer m.net.mu.Unlock()
	switch {
	case m.dismissal != nil:
		return nil, m.dismissal
	case m.isMember():
	case m.host.Stopping.Err() != nil:
		return nil, &mesh.Dismissal{}
	case !m.cut.Load():
		if err := m.join(); err != nil {
			return nil, err
		}
	}
	m.net.form()
	return m.round, nil
}

func (m *Node) join() error {
	for _, other := range m.net.members {
		if !slices.Equal(other.host.Graph, m.host.Graph) {
			return fmt.Errorf("memnet: %s has the graph %q, and %s has %q", m.address, m.host.Graph, other.address, other.host.Graph)
		}
	}
	for _, other := range m.net.members {
		if other.round != nil {
			other.round.announce()
		}
	}
	m.net.members = append(m.net.members, m)
	return nil
}

// hangUp ends the node's round, which the others notice unless the node is cut off.
func (m *Node) hangUp() {
	if m.round == nil {
		return
	}
	cause := mesh.Outagef("%s has left the round", m.address)
	m.round.end(cause)
	if !m.cut.Load() {
		m.round.endForReachable(cause)
	}
}

// drop takes the node off the list of members.
func (m *Node) drop() {
	if !m.isMember() {
		return
	}
	m.net.members = slices.DeleteFunc(m.net.members, func(other *Node) bool { return other == m })
	for _, other := range m.net.members {
		if other.round != nil && slices.Contains(other.round.nodes, m) {
			other.round.endForReachable(mesh.Outagef("%s is gone", m.address))
		}
	}
	m.net.form()
}

// Close implements mesh.Node.
func (m *Node) Close() {
	m.net.mu.Lock()
	defer m.net.mu.Unlock()
	m.hangUp()
	m.waiting = false
	if !m.cut.Load() {
		m.drop()
	}
}

// Kill cuts the node off for good. The others go on when its lease ends. With reset they notice at
// once that the round is over, as when a process dies and its machine does not.
func (m *Node) Kill(reset bool) {
	m.net.mu.Lock()
	defer m.net.mu.Unlock()
	if reset {
		m.hangUp()
	}
	m.dead = true
	m.sever()
}

// Isolate cuts the node off until the given time after its lease has ended. It reaches its store and
// its sinks meanwhile, and learns only afterwards that it is no member.
func (m *Node) Isolate(beyondLease time.Duration) {
	m.net.mu.Lock()
	defer m.net.mu.Unlock()
	if m.cut.Load() {
		return
	}
	m.sever()
	time.AfterFunc(Lease+max(beyondLease, time.Millisecond), func() {
		m.net.mu.Lock()
		defer m.net.mu.Unlock()
		m.hangUp()
		m.cut.Store(m.dead)
		m.signal()
	})
}

func (m *Node) sever() {
	m.cut.Store(true)
	time.AfterFunc(Lease, func() {
		m.net.mu.Lock()
		defer m.net.mu.Unlock()
		m.drop()
	})
}
