package streamtest

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/rdd"
)

// Batches returns a stream that has the given batches, one at each tick, and empty ones after them.
func Batches[T any](p *Pipeline, batches ...[]T) *dstream.DStream[T] {
	return dstream.Queue(p.context, batches...)
}

// Recording holds what a stream has put out. A replayed batch replaces its first run.
type Recording[T any] struct {
	mu      sync.Mutex
	batches map[time.Duration][]T
}

// Record adds an output that keeps every batch of s.
func Record[T any](s *dstream.DStream[T]) *Recording[T] {
	r := &Recording[T]{batches: map[time.Duration][]T{}}
	collect(s, func(at time.Duration, records []T) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.batches[at] = records
	})
	return r
}

// Batches returns the batches in order of time. An empty one is nil.
func (r *Recording[T]) Batches() [][]T {
	byTime := r.ByTime()
	var batches [][]T
	for _, at := range slices.Sorted(maps.Keys(byTime)) {
		batches = append(batches, byTime[at])
	}
	return batches
}

// ByTime returns the batches by their time since the clock's start.
func (r *Recording[T]) ByTime() map[time.Duration][]T {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.batches)
}

// Records returns the records of all batches, in order.
func (r *Recording[T]) Records() []T { return slices.Concat(r.Batches()...) }

// Print adds an output that writes each batch of s on one line, such as "2s: [a b]". The records are
// sorted as text, so that the line is the same on any number of workers.
func Print[T any](s *dstream.DStream[T]) {
	collect(s, func(at time.Duration, records []T) {
		texts := make([]string, len(records))
		for i, record := range records {
			texts[i] = fmt.Sprint(record)
		}
		slices.Sort(texts)
		fmt.Printf("%v: [%s]\n", at, strings.Join(texts, " "))
	})
}

func collect[T any](s *dstream.DStream[T], f func(at time.Duration, records []T)) {
	s.ForeachRDD(func(ctx context.Context, r *rdd.RDD[T], t time.Time) error {
		records, err := r.Collect(ctx)
		if err == nil {
			f(t.Sub(time.UnixMilli(0)), records)
		}
		return err
	})
}
