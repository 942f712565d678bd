package state

import (
	"container/heap"
	"math"
	"slices"
)

// Never is the time of a key for which nothing is due.
const Never = math.MaxInt64

// Agenda holds at most one time for each key of a partition, so that a batch never has to look at all
// of them. It is not stored. A key that is deleted leaves it.
type Agenda struct {
	keys  *Keys
	queue queue
	due   []int32 // scratch space
}

// NewAgenda returns an agenda on which each key that the partition has now is due at the time that first gives.
func (k *Keys) NewAgenda(first func(i int) int64) *Agenda {
	a := &Agenda{keys: k}
	for i := range k.All() {
		a.Set(i, first(i))
	}
	k.agendas = append(k.agendas, a)
	return a
}

// Set replaces the time of key i.
func (a *Agenda) Set(i int, at int64) {
	q := &a.queue
	if at == Never && i >= len(q.places) {
		return
	}
	q.places = Cover(q.places, i)
	switch place := int(q.places[i]) - 1; {
	case place < 0 && at == Never:
	case place < 0:
		q.items = append(q.items, appointment{at, int32(i)})
		q.places[i] = int32(len(q.items))
		heap.Fix(q, len(q.items)-1)
	case at == Never:
		heap.Remove(q, place)
	case at != q.items[place].at:
		q.items[place].at = at
		heap.Fix(q, place)
	}
}

// Next returns the earliest time, or Never.
func (a *Agenda) Next() int64 {
	if len(a.queue.items) == 0 {
		return Never
	}
	return a.queue.items[0].at
}

// Due returns the keys whose time is at most now, in an order that a replay repeats. The caller must
// set the time of each or delete it. The slice is valid until the next call.
func (a *Agenda) Due(now int64) []int32 {
	a.due = a.due[:0]
	a.gather(0, now)
	a.keys.stabilize(a.due)
	return a.due
}

// Wake touches the keys that are due.
func (a *Agenda) Wake(now int64) {
	for _, i := range a.Due(now) {
		a.keys.Touch(int(i))
	}
}

// gather walks the part of the heap below place that is due.
func (a *Agenda) gather(place int, now int64) {
	if items := a.queue.items; place < len(items) && items[place].at <= now {
		a.due = append(a.due, items[place].key)
		a.gather(2*place+1, now)
		a.gather(2*place+2, now)
	}
}

type appointment struct {
	at  int64
	key int32
}

// queue is a heap. Items come and go outside of Push and Pop, which would allocate for each.
type queue struct {
	items  []appointment
	places []int32 // by key: one more than its index in items, or 0
}

func (q *queue) Len() int           { return len(q.items) }
func (q *queue) Less(a, b int) bool { return q.items[a].at < q.items[b].at }
func (q *queue) Push(any)           { panic("state: items are added by Set") }

func (q *queue) Swap(a, b int) {
	q.items[a], q.items[b] = q.items[b], q.items[a]
	q.places[q.items[a].key], q.places[q.items[b].key] = int32(a+1), int32(b+1)
}

func (q *queue) Pop() any {
	last := len(q.items) - 1
	q.places[q.items[last].key], q.items = 0, q.items[:last]
	return nil
}

// renumber follows the keys to their new indexes, of which there are n.
func (a *Agenda) renumber(renumbered []int32, n int) {
	a.queue, a.due = queue{items: slices.Clone(a.queue.items), places: make([]int32, n)}, nil
	for place := range a.queue.items {
		item := &a.queue.items[place]
		item.key = renumbered[item.key]
		a.queue.places[item.key] = int32(place + 1)
	}
}
