package state

import (
	"container/heap"
	"iter"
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
	filing
}

// NewAgenda returns an agenda on which each key that the partition has now is due at the time that first gives.
// With a [Tier], first is also called for a key that comes back from disk, as after a restore.
func (k *Keys) NewAgenda(first func(i int) int64) *Agenda {
	a := &Agenda{keys: k, filing: filing{number: len(k.agendas), first: first}}
	for i := range k.inMemory {
		a.Set(i, first(i))
	}
	k.agendas = append(k.agendas, a)
	if k.cold != nil {
		must(k.cold.adopt(a))
	}
	return a
}

// Set replaces the time of key i.
func (a *Agenda) Set(i int, at int64) {
	if a.keys.spilled() && at < a.filedAt(i) {
		a.keys.markDirty(i)
	}
	a.place(i, at)
}

func (a *Agenda) timeOf(i int) int64 {
	if q := &a.queue; i < len(q.places) && q.places[i] > 0 {
		return q.items[q.places[i]-1].at
	}
	return Never
}

func (a *Agenda) place(i int, at int64) {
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

// Next returns the earliest time, or Never. It may be called outside a task, so it leaves a failure to the [Tier].
func (a *Agenda) Next() int64 {
	if k := a.keys; k.spilled() {
		if err := k.cold.surface(a); err != nil {
			k.cold.tier.fail(err)
		}
	}
	return a.queue.next()
}

// Due yields the keys whose time is at most now, in an order that a replay repeats. The loop must set the
// time of each or delete it, and run to its end. An index is valid during its turn.
func (a *Agenda) Due(now int64) iter.Seq[int] {
	return func(yield func(int) bool) {
		if k := a.keys; k.spilled() {
			k.cold.walk(k.cold.wake(a, now, awaited), yield)
			return
		}
		due := a.dueInMemory(now)
		a.keys.stabilize(due)
		for _, i := range due {
			if !yield(int(i)) {
				return
			}
		}
	}
}

// Wake touches the keys that are due. It comes after any other touches, and before [Keys.Touched].
func (a *Agenda) Wake(now int64) {
	if k := a.keys; k.spilled() {
		k.cold.wake(a, now, touched)
		return
	}
	for i := range a.Due(now) {
		a.keys.Touch(i)
	}
}

// dueInMemory returns keys whose time is at most now, until the next call.
func (a *Agenda) dueInMemory(now int64) []int32 {
	a.due = a.due[:0]
	a.gather(0, now)
	return a.due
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

func (q *queue) next() int64 {
	if len(q.items) == 0 {
		return Never
	}
	return q.items[0].at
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
	old := a.filing
	a.filed = nil
	for i := range old.filed {
		if renumbered[i] >= 0 {
			a.setFiled(int(renumbered[i]), old.filedAt(i))
		}
	}
}
