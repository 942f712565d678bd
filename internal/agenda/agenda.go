// Package agenda tells an operator which of its keys need attention, so that a batch never has to
// look at all of them. Keys are known by the small indexes of their entries.
package agenda

import (
	"container/heap"
	"iter"
	"math"
)

// None is the time of an entry for which nothing is due.
const None = math.MaxInt64

// Agenda holds at most one time for each entry. The zero value is empty.
type Agenda struct {
	queue   queue
	touched []int32
	listed  []bool // by entry: it is in touched
}

// Touch has the next call of Due yield entry i, whatever its time.
func (a *Agenda) Touch(i int) {
	if a.listed = Cover(a.listed, i); !a.listed[i] {
		a.listed[i], a.touched = true, append(a.touched, int32(i))
	}
}

// Set replaces the time of entry i. Set it to None before the entry is deleted.
func (a *Agenda) Set(i int, at int64) {
	q := &a.queue
	if at == None && i >= len(q.places) {
		return
	}
	q.places = Cover(q.places, i)
	switch place := int(q.places[i]) - 1; {
	case place < 0 && at == None:
	case place < 0:
		q.items = append(q.items, item{at, int32(i)})
		q.places[i] = int32(len(q.items))
		heap.Fix(q, len(q.items)-1)
	case at == None:
		heap.Remove(q, place)
	case at != q.items[place].at:
		q.items[place].at = at
		heap.Fix(q, place)
	}
}

// Next returns the earliest time, or None.
func (a *Agenda) Next() int64 {
	if len(a.queue.items) == 0 {
		return None
	}
	return a.queue.items[0].at
}

// Due yields, once each, the entries that were touched and those whose time is at most now. The loop
// must Set the time of each, and must not Touch.
func (a *Agenda) Due(now int64) iter.Seq[int] {
	return func(yield func(int) bool) {
		a.touchDue(0, now)
		for _, i := range a.touched {
			if a.listed[i] = false; !yield(int(i)) {
				return
			}
		}
		a.touched = a.touched[:0]
	}
}

// touchDue walks the part of the heap below place that is due.
func (a *Agenda) touchDue(place int, now int64) {
	if items := a.queue.items; place < len(items) && items[place].at <= now {
		a.Touch(int(items[place].entry))
		a.touchDue(2*place+1, now)
		a.touchDue(2*place+2, now)
	}
}

// Cover returns s, lengthened with zero values if it has no index i.
func Cover[T any](s []T, i int) []T {
	if i < len(s) {
		return s
	}
	return append(s, make([]T, i+1-len(s))...)
}

type item struct {
	at    int64
	entry int32
}

// queue is a heap. Items come and go outside of Push and Pop, which would allocate for each.
type queue struct {
	items  []item
	places []int32 // by entry: one more than its index in items, or 0
}

func (q *queue) Len() int           { return len(q.items) }
func (q *queue) Less(a, b int) bool { return q.items[a].at < q.items[b].at }
func (q *queue) Push(any)           { panic("agenda: items are added by Set") }

func (q *queue) Swap(a, b int) {
	q.items[a], q.items[b] = q.items[b], q.items[a]
	q.places[q.items[a].entry], q.places[q.items[b].entry] = int32(a+1), int32(b+1)
}

func (q *queue) Pop() any {
	last := len(q.items) - 1
	q.places[q.items[last].entry], q.items = 0, q.items[:last]
	return nil
}
