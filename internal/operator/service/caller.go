// Package service holds the operators that call a user's function which talks to a system outside the job.
package service

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/fault"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/retry"
	"github.com/millrace/millrace/internal/state"
)

// Settings say how calls are made.
type Settings struct {
	Concurrency int // on each node
	Timeout     time.Duration
	Tries       int
	Unlogged    bool
}

// CallSettings returns the defaults of a Call with options applied.
func CallSettings[O ~func(*Settings)](options []O) Settings {
	return apply(Settings{Concurrency: 16, Timeout: defaultTimeout, Tries: 5}, options)
}

// DeliverSettings returns the defaults of a Deliver with options applied.
func DeliverSettings[O ~func(*Settings)](options []O) Settings {
	return apply(Settings{Concurrency: 1, Timeout: defaultTimeout, Tries: math.MaxInt}, options)
}

const defaultTimeout = 30 * time.Second

func apply[O ~func(*Settings)](s Settings, options []O) Settings {
	for _, option := range options {
		option(&s)
	}
	return s
}

func (s Settings) check(spec *graph.Spec) {
	if s.Concurrency < 1 {
		spec.Faultf("WithConcurrency(%d): use 1 or more", s.Concurrency)
	}
	if s.Timeout <= 0 {
		spec.Faultf("WithCallTimeout(%v): use a positive duration", s.Timeout)
	}
	if s.Tries < 1 {
		spec.Faultf("WithTries(%d): use 1 or more", s.Tries)
	}
}

// named declares a table with no entries. In a job with a checkpoint it gives an operator a name of its own,
// and checks that values of a type can be stored.
func named(typ *raw.Type) []state.Spec {
	return []state.Spec{{Name: graph.RecordsTable, Shape: state.TypeShape, Value: typ}}
}

// caller makes the calls of one operator on one node.
type caller struct {
	*graph.Context
	settings       Settings
	outside        graph.Outside
	slots          chan struct{} // holds a token for each record that is being worked on
	inFlight, made *atomic.Int64
}

func newCaller(c *graph.Context, s Settings) *caller {
	return &caller{
		Context: c, settings: s, slots: make(chan struct{}, s.Concurrency),
		inFlight: c.Counters.Gauge("calls_in_flight"), made: c.Counters.Counter("calls"),
	}
}

// Open implements [graph.Connector].
func (c *caller) Open(outside graph.Outside) error {
	c.outside = outside
	return nil
}

// each starts call for the records 0 to n-1, in order, and tries it again as the settings allow. A record
// on which it gives up goes to failed, whose error ends all.
func (c *caller) each(ctx context.Context, n int, call func(ctx context.Context, i int) error, failed func(i int, err error) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var running sync.WaitGroup
	for i := 0; i < n && c.takeSlot(ctx); i++ {
		running.Go(func() {
			err := fault.ErrGoexit
			defer func() {
				if err != nil {
					cancel(c.Op.Errorf("%w", err))
				}
				<-c.slots
			}()
			err = c.persist(ctx, func(ctx context.Context) error { return call(ctx, i) }, func(err error) error { return failed(i, err) })
		})
	}
	running.Wait()
	return context.Cause(ctx)
}

func (c *caller) takeSlot(ctx context.Context) bool {
	select {
	case c.slots <- struct{}{}:
	case <-ctx.Done():
		return false
	}
	if ctx.Err() != nil {
		<-c.slots
		return false
	}
	return true
}

func (c *caller) persist(ctx context.Context, call func(context.Context) error, failed func(error) error) error {
	return c.outside.Retry(ctx, func(tries int) error {
		err := c.try(ctx, call)
		switch {
		case err == nil || ctx.Err() != nil: // a call that the job has cut short says nothing about its record
			return err
		case retry.IsPermanent(err) || errors.As(err, new(*fault.Panic)):
			return retry.Permanent(failed(err))
		case tries >= c.settings.Tries:
			return retry.Permanent(failed(fmt.Errorf("try %d of %d: %w", tries, c.settings.Tries, err)))
		}
		return err
	})
}

func (c *caller) try(ctx context.Context, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, c.settings.Timeout)
	defer cancel()
	c.made.Add(1)
	c.inFlight.Add(1)
	defer c.inFlight.Add(-1)
	err := fault.Catch(c.Op.String(), func() error { return call(ctx) })
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("no answer within the %v of WithCallTimeout: %w", c.settings.Timeout, err)
	}
	return err
}
