package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// Members all have one generation, because a node registers only if it has checked itself against every one of them. A
// node of a later generation asks them to go, and registers once none is left. So two generations never share a round.

// successor is the value of the key with which it asks.
type successor struct {
	Generation int64
	Address    string
}

var errSucceeding = errors.New("cluster: the nodes of an earlier generation are still finishing")

// parseSuccessor returns generation 0 for a value that it cannot read.
func parseSuccessor(kv *mvccpb.KeyValue) (s successor) {
	if json.Unmarshal(kv.Value, &s) != nil {
		return successor{}
	}
	return s
}

// awaitTurn returns nil if the members, if there are any, are of this node's generation, and no later one is waiting. If
// they are of an earlier one, it asks them to go.
func (n *node) awaitTurn(ctx context.Context, members []*mvccpb.KeyValue) error {
	waiting, err := n.etcd.Get(ctx, n.prefix+successorKey)
	if err != nil {
		return n.etcdError(err)
	}
	var others []successor
	for _, kv := range members {
		if m := parseMember(kv); m.Address != n.address && m.Protocol >= firstWithGenerations {
			others = append(others, successor{m.Generation, m.Address})
		}
	}
	earlier := slices.ContainsFunc(others, func(other successor) bool { return other.Generation < n.cfg.Generation })
	for _, kv := range waiting.Kvs {
		others = append(others, parseSuccessor(kv))
	}
	for _, other := range others {
		if other.Generation > n.cfg.Generation {
			return fmt.Errorf("%w job %q: it has Generation %d, and the node at %s has taken over with %d; to go back to this program, give it a higher one",
				errRefused, n.cfg.Name, n.cfg.Generation, other.Address, other.Generation)
		}
	}
	if !earlier {
		return nil
	}
	return n.askToGo(ctx)
}

// askToGo asks again at each try, so that a member which has joined since the last hears it too.
func (n *node) askToGo(ctx context.Context) error {
	if !n.rehearsed {
		return errUnrehearsed
	}
	lease, err := n.etcd.Grant(ctx, int64(n.cfg.Lease.Seconds()))
	if err != nil {
		return n.etcdError(err)
	}
	value, _ := json.Marshal(successor{n.cfg.Generation, n.address}) // plain data
	if _, err := n.etcd.Put(ctx, n.prefix+successorKey, string(value), clientv3.WithLease(lease.ID)); err != nil {
		return n.etcdError(err)
	}
	return errSucceeding
}

// errUnrehearsed says that the node would take over, and has yet to show that it can.
var errUnrehearsed = errors.New("cluster: the node has not tried the checkpoint")

// rehearse keeps a program that could not open the checkpoint from stopping the one that can.
func (n *node) rehearse(ctx context.Context) error {
	if err := n.host.DryRun(ctx); err != nil {
		return fmt.Errorf("%w job %q, whose nodes go on as they were: %w", errRefused, n.cfg.Name, err)
	}
	n.host.Logger.Info("taking the job over from an earlier generation", "generation", n.cfg.Generation)
	n.rehearsed = true
	return nil
}

// retire makes way for a later generation.
func (n *node) retire() {
	n.retired.Do(func() { n.host.Logger.Info("a later generation is taking over, so the job stops on this node") })
	n.host.Retire()
}
