package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// A job has these keys under /millrace/NAME/, with JSON values. All go with a member's lease.
//
//	members/LEASE  a member; the one that was created first leads
//	signal         put to end the current round; see signal
//	successor      put by a node of a later generation, to have all members stop; it goes with a lease of its own
//
// The revision of the latest change to a member or the signal names the round that all members should be in.
const (
	membersKey   = "members/"
	signalKey    = "signal"
	successorKey = "successor"
)

// protocol is the version of these values and of all that nodes send each other.
const protocol = 2

// firstWithGenerations is the oldest protocol whose members make way for a successor.
const firstWithGenerations = 2

// etcdPatience is how long etcd may take to answer.
const etcdPatience = 10 * time.Second

type member struct {
	Protocol   int
	Address    string
	Instance   string // tells the node from another process with its address
	Workers    int
	Graph      []string
	Generation int64

	key string
}

// parseMember returns a member of protocol 0 for a value that it cannot read.
func parseMember(kv *mvccpb.KeyValue) (m member) {
	if json.Unmarshal(kv.Value, &m) != nil {
		m = member{}
	}
	m.key = string(kv.Key)
	return m
}

var (
	errRefused     = errors.New("cluster: this node cannot join")
	errUnreachable = errors.New("cluster: cannot reach a member")
	errOvertaken   = errors.New("cluster: another node joined first")
)

// join makes the node a member. A first join gives up where the settings may be at fault; a later one
// outwaits any outage.
func (n *node) join(ctx context.Context, first bool) (*session, error) {
	// A member that does not answer may be dead, and then its lease ends within this time.
	giveUp, warned := time.Now().Add(2*n.cfg.Lease+2*time.Second), time.Now()
	for {
		s, err := n.tryJoin(ctx, first)
		switch {
		case err == nil:
			return s, nil
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case errors.Is(err, errOvertaken):
			continue
		case errors.Is(err, errUnrehearsed):
			if err := n.rehearse(ctx); err != nil {
				return nil, err
			}
			continue
		case errors.Is(err, errRefused), first && !n.rehearsed && (!errors.Is(err, errUnreachable) || time.Now().After(giveUp)):
			return nil, err
		case time.Since(warned) > n.cfg.Lease:
			n.host.Logger.Warn("waiting to join", "error", err)
			warned = time.Now()
		}
		pause(ctx, retryDelay)
	}
}

// tryJoin checks this node against every member before it registers, so that one that does not fit
// never disturbs the job.
func (n *node) tryJoin(ctx context.Context, first bool) (*session, error) {
	ctx, cancel := context.WithTimeout(ctx, etcdPatience)
	defer cancel()
	listed, err := n.etcd.Get(ctx, n.prefix+membersKey, clientv3.WithPrefix())
	if err != nil {
		return nil, n.etcdError(err)
	}
	if err := n.awaitTurn(ctx, listed.Kvs); err != nil {
		return nil, err
	}
	var evictions []clientv3.Op
	for _, kv := range listed.Kvs {
		m := parseMember(kv)
		if m.Address == n.address && m.Instance != n.instance && !first {
			return nil, fmt.Errorf("%w job %q: another process has taken its Address, %s; give each node its own", errRefused, n.cfg.Name, n.address)
		} else if m.Address == n.address { // it is this node, or the one that this node replaces
			evictions = append(evictions, clientv3.OpDelete(m.key))
		} else if err := n.fits(m); err != nil {
			return nil, fmt.Errorf("%w job %q: %w", errRefused, n.cfg.Name, err)
		} else if err := n.probe(ctx, m.Address); err != nil {
			return nil, fmt.Errorf("%w of job %q at %s; check the network, and that both have the same TLS authority: %w",
				errUnreachable, n.cfg.Name, m.Address, err)
		}
	}
	return n.register(ctx, listed.Header.Revision, evictions)
}

// register adds the node unless another was added after the revision that it has checked.
func (n *node) register(ctx context.Context, checked int64, evictions []clientv3.Op) (*session, error) {
	lease, err := n.etcd.Grant(ctx, int64(n.cfg.Lease.Seconds()))
	if err != nil {
		return nil, n.etcdError(err)
	}
	members := n.prefix + membersKey
	key := fmt.Sprintf("%s%x", members, lease.ID)
	self := member{Protocol: protocol, Address: n.address, Instance: n.instance, Workers: n.host.Workers, Graph: n.host.Graph, Generation: n.cfg.Generation}
	value, _ := json.Marshal(self) // plain data
	done, err := n.etcd.Txn(ctx).If(clientv3.Compare(clientv3.CreateRevision(members), "<", checked+1).WithPrefix()).Then(append(evictions,
		clientv3.OpPut(key, string(value), clientv3.WithLease(lease.ID)),
		clientv3.OpGet(members, clientv3.WithPrefix(), clientv3.WithSort(clientv3.SortByCreateRevision, clientv3.SortAscend)),
	)...).Commit()
	if err != nil {
		return nil, n.etcdError(err)
	}
	if !done.Succeeded {
		return nil, errOvertaken // the lease runs out by itself
	}
	v := view{revision: done.Header.Revision}
	for _, kv := range done.Responses[len(evictions)+1].GetResponseRange().Kvs {
		v.members = append(v.members, parseMember(kv))
	}
	return newSession(n, lease.ID, key, v), nil
}

// fits returns the first difference between m's program and ours.
func (n *node) fits(m member) error {
	const remedy = "run the same program on all nodes, and to change it, give the new one a higher Generation or stop them all"
	if m.Protocol != protocol {
		return fmt.Errorf("the member %s speaks protocol %d, and this node %d; %s", m.key, m.Protocol, protocol, remedy)
	}
	if slices.Equal(m.Graph, n.host.Graph) {
		return nil
	}
	const end = "nothing more"
	theirs, ours := append(slices.Clone(m.Graph), end), append(slices.Clone(n.host.Graph), end)
	at := 0
	for at < min(len(theirs), len(ours))-1 && theirs[at] == ours[at] {
		at++
	}
	return fmt.Errorf("its graph has %s, where the node at %s has %s; %s", ours[at], m.Address, theirs[at], remedy)
}
