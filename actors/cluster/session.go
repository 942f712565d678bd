package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/millrace/millrace/internal/mesh"
)

// view is the job's keys as of a revision that changed them. Every member sees the same series.
type view struct {
	revision  int64
	signalled int64    // the revision of the latest signal
	members   []member // oldest first
}

func (v view) index(key string) int {
	return slices.IndexFunc(v.members, func(m member) bool { return m.key == key })
}

// signal ends a round. The keys of the dismissed are deleted in the same transaction.
type signal struct {
	Dismissed []string
	Verdict   string
}

// session is a node's membership under one lease.
type session struct {
	node  *node
	lease clientv3.LeaseID
	key   string

	ctx      context.Context // ends with the membership; the cause is an outage or a dismissal
	end      context.CancelCauseFunc
	watchers sync.WaitGroup
	used     int64 // the node is done with the views up to this revision

	mu      sync.Mutex
	view    view
	changed chan struct{} // closed when view is replaced
}

func newSession(n *node, lease clientv3.LeaseID, key string, v view) *session {
	s := &session{node: n, lease: lease, key: key, view: v, changed: make(chan struct{})}
	s.ctx, s.end = context.WithCancelCause(context.Background())
	s.watchers.Go(s.renew)
	s.watchers.Go(func() { s.watch(v) })
	return s
}

func (s *session) renew() {
	if renewals, err := s.node.etcd.KeepAlive(s.ctx, s.lease); err == nil {
		for range renewals {
		}
	}
	s.end(mesh.Outagef("etcd has not renewed the lease within %v", s.node.cfg.Lease))
}

// watch keeps the view up to date for as long as the session lasts. etcd ends a watch when it has no leader, or
// has compacted the revision from which a new connection would go on. Neither ends the lease.
func (s *session) watch(v view) {
	seen := v.revision
	for s.ctx.Err() == nil {
		for change := range s.node.etcd.Watch(clientv3.WithRequireLeader(s.ctx), s.node.prefix, clientv3.WithPrefix(), clientv3.WithRev(seen+1)) {
			for _, event := range change.Events {
				v = s.apply(v, event)
			}
			if len(change.Events) > 0 {
				s.publish(v)
			}
		}
		v, seen = s.catchUp(v)
	}
}

// catchUp returns the view as it is now, and the revision from which to watch. It tries for as long as the
// session lasts.
func (s *session) catchUp(old view) (v view, seen int64) {
	for pause(s.ctx, retryDelay) {
		listed, err := s.node.etcd.Get(s.ctx, s.node.prefix, clientv3.WithPrefix(), clientv3.WithSort(clientv3.SortByCreateRevision, clientv3.SortAscend))
		if err != nil {
			continue
		}
		for _, kv := range listed.Kvs {
			v = s.apply(v, &clientv3.Event{Type: clientv3.EventTypePut, Kv: kv})
		}
		// A node that came and went has left no trace, but the others' streams end if they go to another round.
		round, _ := s.node.current()
		same := v.signalled <= old.revision && slices.EqualFunc(v.members, old.members, func(a, b member) bool { return a.key == b.key })
		if same && round != nil && round.whole.Load() {
			s.publish(old)
			return old, listed.Header.Revision
		}
		// The revision that names the others' round may be lost, so all go to a new one.
		if s.checkListed(v) {
			s.put(s.ctx, signal{})
		}
		v.revision = old.revision
		return v, listed.Header.Revision
	}
	return old, 0
}

// checkListed ends the session unless v has this node.
func (s *session) checkListed(v view) bool {
	if v.index(s.key) < 0 {
		s.end(mesh.Outagef("etcd no longer lists this node"))
	}
	return s.ctx.Err() == nil
}

func (s *session) publish(v view) {
	if !s.checkListed(v) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.changed)
	s.view, s.changed = v, make(chan struct{})
}

// apply returns the view after an event, and ends the session if that dismisses this node.
func (s *session) apply(v view, event *clientv3.Event) view {
	key, put := string(event.Kv.Key), event.Type == clientv3.EventTypePut
	switch at := v.index(key); {
	case put && key == s.node.prefix+signalKey:
		var sig signal
		if json.Unmarshal(event.Kv.Value, &sig) == nil && slices.Contains(sig.Dismissed, s.key) {
			s.end(&mesh.Dismissal{Verdict: sig.Verdict})
		}
		v.signalled = event.Kv.ModRevision
	case put && key == s.node.prefix+successorKey:
		if parseSuccessor(event.Kv).Generation > s.node.cfg.Generation {
			s.node.retire()
		}
		return v
	case put && at < 0 && parseMember(event.Kv).Protocol == protocol:
		v.members = append(slices.Clone(v.members), parseMember(event.Kv))
	case !put && at >= 0:
		if event.Kv.ModRevision != v.signalled {
			s.node.host.Logger.Warn("a member is gone", "member", v.members[at].Address)
		}
		v.members = slices.Delete(slices.Clone(v.members), at, at+1)
	default:
		return v
	}
	v.revision = event.Kv.ModRevision
	return v
}

func (s *session) latest() (view, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.view, s.changed
}

// nextView returns a view that the node has not used, and signals for one if none comes soon.
// It fails if the session or ctx ends first.
func (s *session) nextView(ctx context.Context) (view, bool) {
	for overdue := time.After(retryDelay); s.ctx.Err() == nil && ctx.Err() == nil; {
		v, changed := s.latest()
		if v.revision > s.used {
			s.used = v.revision
			return v, true
		}
		select {
		case <-changed:
		case <-s.ctx.Done():
		case <-ctx.Done():
		case <-overdue:
			// All nodes notice the same outage, and one signal is enough.
			s.signal(ctx, signal{}, clientv3.Compare(clientv3.ModRevision(s.node.prefix+signalKey), "<", s.used+1))
		}
	}
	return view{}, false
}

// signal is put, for the goroutine that takes the views.
func (s *session) signal(ctx context.Context, sig signal, conditions ...clientv3.Cmp) {
	if revision := s.put(ctx, sig, conditions...); revision > 0 {
		s.used = revision - 1 // earlier views are of rounds that this has ended
	}
}

// put puts sig if this node is still a member and the conditions hold, and returns the revision, or else 0. It
// tries for as long as the session and ctx last.
func (s *session) put(ctx context.Context, sig signal, conditions ...clientv3.Cmp) int64 {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)()
	value, _ := json.Marshal(sig) // plain data
	ops := []clientv3.Op{clientv3.OpPut(s.node.prefix+signalKey, string(value), clientv3.WithLease(s.lease))}
	for _, key := range sig.Dismissed {
		ops = append(ops, clientv3.OpDelete(key))
	}
	conditions = append(conditions, s.listed())
	for {
		done, err := s.node.etcd.Txn(ctx).If(conditions...).Then(ops...).Commit()
		if err == nil && done.Succeeded {
			return done.Header.Revision
		}
		if err == nil || !pause(ctx, retryDelay) {
			return 0
		}
	}
}

// listed is the condition that this node is a member.
func (s *session) listed() clientv3.Cmp {
	return clientv3.Compare(clientv3.CreateRevision(s.key), ">", 0)
}

// leave gives the lease back, so that the others need not wait for its end.
func (s *session) leave() {
	s.end(errors.New("the node has left"))
	s.watchers.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_, _ = s.node.etcd.Revoke(ctx, s.lease) // otherwise it runs out
}
