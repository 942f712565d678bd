package state

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/keygroup"
	"github.com/millrace/millrace/internal/journal"
	"github.com/millrace/millrace/messages"
)

// Pane is the records of one stretch of batch time. They never change.
type Pane[T any] struct {
	Time  messages.Time // when the stretch ends
	Homes []int
	Parts [][]T // empty where another node is at home

	stored []int // the partitions whose stored entries this node must delete
	fresh  bool  // not stored yet
}

// paneKey is the stored key of one partition of a pane.
type paneKey struct {
	Time messages.Time
	Part int
}

// Panes is a queue of panes in the order of their times, the same on every node. A pane is stored
// once, when it is added.
type Panes[T any] struct {
	// Group, if set, gives a record's key group, and the panes are partitioned by it.
	Group func(*T) int

	env     *engine.Env
	queue   []*Pane[T]
	evicted []paneKey
	records int
}

// All returns the panes, oldest first.
func (s *Panes[T]) All() []*Pane[T] { return s.queue }

// Add appends a pane.
func (s *Panes[T]) Add(pane *Pane[T]) {
	pane.fresh = true
	s.queue, s.records = append(s.queue, pane), s.records+pane.Len()
}

// Evict removes and returns the panes up to and including time t.
func (s *Panes[T]) Evict(t messages.Time) []*Pane[T] {
	n := 0
	for ; n < len(s.queue) && s.queue[n].Time <= t; n++ {
		s.records -= s.queue[n].Len()
		for _, p := range s.queue[n].stored {
			s.evicted = append(s.evicted, paneKey{s.queue[n].Time, p})
		}
	}
	old := slices.Clone(s.queue[:n])
	clear(s.queue[:n])
	s.queue = s.queue[n:]
	return old
}

// Len returns the number of records on this node.
func (p *Pane[T]) Len() (n int) {
	for _, part := range p.Parts {
		n += len(part)
	}
	return n
}

// Len implements [Table].
func (s *Panes[T]) Len() int { return s.records }

// Schema implements [Table].
func (s *Panes[T]) Schema() (key, value string, err error) { return schemaOf[paneKey, []T]() }

// Encode implements [Table].
func (s *Panes[T]) Encode(_ context.Context, _ *engine.Op, full bool) ([]journal.Section, error) {
	w := newUngroupedWriter[paneKey, []T]()
	for i := 0; !full && i < len(s.evicted); i++ {
		w.put(&s.evicted[i], nil)
	}
	s.evicted = nil
	first := len(s.queue)
	for first > 0 && (full || s.queue[first-1].fresh) {
		first--
	}
	for _, pane := range s.queue[first:] {
		pane.fresh, pane.stored = false, nil
		for p := range pane.Parts {
			if len(pane.Parts[p]) > 0 {
				w.put(&paneKey{pane.Time, p}, &pane.Parts[p])
				pane.stored = append(pane.stored, p)
			}
		}
	}
	return w.sections, w.err
}

// Load implements [Table].
func (s *Panes[T]) Load(_ context.Context, _ *engine.Op, env *engine.Env, _ bool, sections []journal.Section) error {
	*s = Panes[T]{Group: s.Group, env: env}
	live := map[paneKey][]T{}
	for _, section := range sections {
		err := read(section, func(key paneKey, value func(*[]T) error) error {
			if delete(live, key); value == nil {
				return nil
			}
			var records []T
			err := value(&records)
			live[key] = records
			return err
		})
		if err != nil {
			return err
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(live), func(a, b paneKey) int {
		return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Part, b.Part))
	}) {
		if len(s.queue) == 0 || s.queue[len(s.queue)-1].Time != key.Time {
			s.queue = append(s.queue, &Pane[T]{Time: key.Time})
		}
		s.place(s.queue[len(s.queue)-1], key.Part, live[key])
	}
	for _, pane := range s.queue {
		s.records += pane.Len()
	}
	return nil
}

// place adds stored partition p to a pane, laid out for today's nodes and workers.
func (s *Panes[T]) place(pane *Pane[T], p int, records []T) {
	self := s.env.Self()
	if self == 0 {
		pane.stored = append(pane.stored, p)
	}
	if s.Group == nil {
		home := p % s.env.Nodes()
		if home != self {
			records = nil
		}
		pane.Homes, pane.Parts = append(pane.Homes, home), append(pane.Parts, records)
		return
	}
	if pane.Homes == nil {
		pane.Homes, pane.Parts = s.env.Spread(s.env.Parts()), make([][]T, s.env.Parts())
	}
	for i := range records {
		if to := keygroup.Partition(s.Group(&records[i]), len(pane.Parts)); pane.Homes[to] == self {
			pane.Parts[to] = append(pane.Parts[to], records[i])
		}
	}
}
