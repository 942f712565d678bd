//go:build linux

package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// cell is one campaign in the window with that end.
type cell struct {
	campaign string
	end      int64
}

// entry is what is known of a cell.
type entry struct {
	want, got int       // want is 0 until the window has ended
	due       time.Time // when it ended, if the events came at a fixed rate
}

// ledger compares an engine's committed results with the right ones. A cell may get several rows, as long
// as its count rises with each and stops at the right one. So a row that comes twice is a fault.
type ledger struct {
	mu        sync.Mutex
	cells     map[cell]entry
	open      int // the cells of ended windows that lack their last row
	latencies []time.Duration
	fault     error
}

func newLedger() *ledger { return &ledger{cells: map[cell]entry{}} }

// expect enters the counts of a window that has ended.
func (l *ledger) expect(end int64, campaigns []string, counts []int, due time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, want := range counts {
		c := cell{campaigns[i], end}
		e := l.cells[c]
		e.want, e.due = want, due
		l.cells[c] = e
		if e.got > want {
			l.fault = fmt.Errorf("%v has %d views, and the engine says %d", c, want, e.got)
		} else if e.got < want {
			l.open++
		}
	}
}

// take enters a row of the engine.
func (l *ledger) take(key, value []byte, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c, got := cell{campaign: string(key)}, 0
	_, err := fmt.Sscanf(string(value), "%d,%d", &c.end, &got)
	e := l.cells[c]
	switch {
	case err != nil:
		l.fault = fmt.Errorf("row %q: %w", value, err)
	case got <= e.got:
		l.fault = fmt.Errorf("%v gets a row of %d views after one of %d", c, got, e.got)
	case e.want > 0 && got > e.want:
		l.fault = fmt.Errorf("%v has %d views, and the engine says %d", c, e.want, got)
	case got == e.want:
		l.open--
		if !e.due.IsZero() {
			l.latencies = append(l.latencies, now.Sub(e.due))
		}
	}
	e.got = got
	l.cells[c] = e
}

// follow takes the rows of a consumer until ctx ends.
func (l *ledger) follow(ctx context.Context, consumer *kgo.Client) {
	for ctx.Err() == nil {
		fetches := consumer.PollFetches(ctx)
		now := time.Now()
		fetches.EachRecord(func(r *kgo.Record) { l.take(r.Key, r.Value, now) })
	}
}

// settled reports whether every window that has ended has its right results.
func (l *ledger) settled() (bool, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.open == 0, l.fault
}

// await returns once the ledger is settled, with the latencies since the last call.
func (l *ledger) await(ctx context.Context) (latencies []time.Duration, _ error) {
	for {
		done, err := l.settled()
		if err != nil {
			return nil, err
		}
		if done {
			break
		}
		if ctx.Err() != nil {
			return nil, fmt.Errorf("results are missing or too low: %w", context.Cause(ctx))
		}
		time.Sleep(5 * time.Millisecond)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	latencies, l.latencies = l.latencies, nil
	return latencies, nil
}
