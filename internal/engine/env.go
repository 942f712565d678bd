// Package engine computes partitioned collections. It is what packages rdd and dstream run on.
//
// A [Data] is lineage. Narrow operators wrap its scan, so that a stage is one pass that hands
// cache-sized chunks from operator to operator. A chunk is borrowed: its receiver may neither
// change nor keep the slice. Wide operators run in prepare, once, and store their result.
//
// On several nodes, every node builds the same lineage and makes the same calls in the same order.
// Each computes the partitions that are at home with it, and they meet in [Exchange.Swap].
package engine

import (
	"context"
	"reflect"
	"runtime"
	"sync"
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

// Env is where collections are computed.
type Env struct {
	Workers  int       // on each node
	Exchange Exchange  // nil in one process
	Activity *Activity // nil unless operators count their records and time
	Job      bool      // false for collections that stand alone

	mu    sync.Mutex
	spare map[reflect.Type][]any // tables that a job's next batch can use again
}

// Standalone returns the environment of collections that belong to no job.
func Standalone() *Env { return &Env{Workers: runtime.GOMAXPROCS(0)} }

// Nodes returns the number of nodes.
func (e *Env) Nodes() int {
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

// Parts returns the number of partitions that keys are dealt to.
func (e *Env) Parts() int { return e.Workers * e.Nodes() }

// Spread returns the homes of n partitions, dealt evenly to the nodes in runs.
func (e *Env) Spread(n int) []int {
	homes := make([]int, n)
	for p := range homes {
		homes[p] = p * e.Nodes() / n
	}
	return homes
}

// Alone returns an environment like e that involves no other node.
func (e *Env) Alone() *Env {
	if e.Exchange == nil {
		return e
	}
	return &Env{Workers: e.Workers, Job: e.Job}
}

// borrow returns a *T that was given back earlier, or else a fresh one.
func borrow[T any](e *Env, fresh func() *T) *T {
	e.mu.Lock()
	defer e.mu.Unlock()
	kind := reflect.TypeFor[T]()
	spare := e.spare[kind]
	if len(spare) == 0 {
		return fresh()
	}
	e.spare[kind] = spare[:len(spare)-1]
	return spare[len(spare)-1].(*T)
}

// giveBack keeps an emptied v for a later batch. No more are kept than were once in use together.
func giveBack[T any](e *Env, v *T) {
	if !e.Job {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.spare == nil {
		e.spare = map[reflect.Type][]any{}
	}
	kind := reflect.TypeFor[T]()
	e.spare[kind] = append(e.spare[kind], v)
}
