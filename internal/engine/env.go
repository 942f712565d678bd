// Package engine computes partitioned collections. It is what packages rdd and dstream run on.
//
// A [Data] is lineage. Narrow operators wrap its scan, so that a stage is one pass that hands
// cache-sized chunks from operator to operator. A chunk is borrowed: its receiver may neither
// change nor keep the slice. Wide operators run in prepare, once, and store their result.
//
// Records have no static type here. Only the loops that call a user's function are generic, and they
// are all in loops.go, because generic code is compiled again in every user's build.
//
// On several nodes, every node builds the same lineage and makes the same calls in the same order.
// Each computes the partitions that are at home with it, and they meet in [Exchange.Swap].
package engine

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
)

// Exchange connects the nodes of one epoch.
type Exchange interface {
	// Nodes returns how many there are, and Self which one this is. Node 0 is the leader.
	Nodes() int
	Self() int
	// Swap sends out[i] to node i and returns what each node has sent to this one. Every node
	// calls it equally often, one call at a time. The entries for Self are not used.
	Swap(ctx context.Context, out [][]byte) (in [][]byte, err error)
}

// Layout says how collections are cut: into Workers partitions for each of Nodes homes. Results depend
// on the layout alone, and not on how many nodes and threads compute them.
type Layout struct{ Nodes, Workers int }

// Env is where collections are computed.
type Env struct {
	Layout
	Threads  int       // how many tasks run at a time
	Exchange Exchange  // nil on a single node
	Activity *Activity // nil for collections that stand alone, outside a job
	// Fetchers, if set, returns by partition the state that an operator has on disk under a key, or nil if none.
	Fetchers func(op *Op, key *table.Key) [][]Fetcher
	Room     *Room // likewise

	inherited atomic.Pointer[inheritance] // see Within
	replying  sync.Mutex                  // held by AskHere, since a partition serves one task at a time

	mu    sync.Mutex
	round round
	spare map[spareKind][]any // tables that a job's next batch can use again
}

// Standalone returns the environment of collections that belong to no job.
func Standalone() *Env {
	cores := runtime.GOMAXPROCS(0)
	return &Env{Layout: Layout{Nodes: 1, Workers: cores}, Threads: cores}
}

func (e *Env) inJob() bool { return e.Activity != nil }

// Hosts returns the number of nodes that share the work.
func (e *Env) Hosts() int {
	if e.Exchange == nil {
		return 1
	}
	return e.Exchange.Nodes()
}

// Self returns this node's index.
func (e *Env) Self() int {
	if e.Exchange == nil {
		return 0
	}
	return e.Exchange.Self()
}

// host returns the node that computes the partitions of a home.
func (e *Env) host(home int) int { return home % e.Hosts() }

// Here reports whether this node computes the partitions of a home.
func (e *Env) Here(home int) bool { return e.host(home) == e.Self() }

// Parts returns the number of partitions that keys are dealt to.
func (e *Env) Parts() int { return e.Workers * e.Nodes }

// Spread returns the homes of n partitions, dealt evenly in runs.
func (e *Env) Spread(n int) []int {
	homes := make([]int, n)
	for p := range homes {
		homes[p] = p * e.Nodes / n
	}
	return homes
}

// Alone returns an environment like e that involves no other node.
func (e *Env) Alone() *Env {
	return &Env{Layout: Layout{Nodes: 1, Workers: e.Workers}, Threads: e.Threads, Activity: e.Activity, Room: e.Room}
}

// spareKind tells apart the things that are kept for reuse: combiners and buckets, by their types.
type spareKind struct {
	key, value *raw.Type
	bucket     bool
}

// borrow returns a *T that was given back earlier, or else a fresh one.
func borrow[T any](e *Env, kind spareKind, fresh func() *T) *T {
	e.mu.Lock()
	defer e.mu.Unlock()
	spare := e.spare[kind]
	if len(spare) == 0 {
		return fresh()
	}
	e.spare[kind] = spare[:len(spare)-1]
	return spare[len(spare)-1].(*T)
}

// giveBack keeps an emptied v for a later batch. No more are kept than were once in use together.
func (e *Env) giveBack(kind spareKind, v any) {
	if !e.inJob() {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.spare == nil {
		e.spare = map[spareKind][]any{}
	}
	e.spare[kind] = append(e.spare[kind], v)
}
