package graph

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/millrace/millrace/actors"
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/intake"
)

// pacer times a node's batches and sets its input quota from that.
type pacer struct {
	run        *Run
	controller *intake.Controller // nil if there is no quota
	advised    time.Time          // when it last said that the budget holds the job back
	began      time.Time          // the ticks missed up to then were missed while the job was down
	waited     atomic.Int64       // nanoseconds that this batch has spent in exchanges with other nodes
	holding    bool               // input waits while the job catches up
}

func newPacer(r *Run) *pacer {
	p := &pacer{run: r, began: r.Clock.Missed()}
	// Spilling is there to take in bursts faster than they are computed.
	if g := r.Graph; g.RateControl && g.SpillLimit == 0 {
		p.controller = intake.NewController(g.Interval)
		r.Store.Budget.Quota.Set(p.controller.Quota())
		if r.Env.Exchange != nil {
			r.Env.Exchange = timedExchange{r.Env.Exchange, p}
		}
	}
	return p
}

// timedExchange tells a pacer how long its node waits for the others.
type timedExchange struct {
	engine.Exchange
	pacer *pacer
}

func (e timedExchange) Swap(ctx context.Context, out [][]byte) ([][]byte, error) {
	clock := e.pacer.run.Clock
	defer func(start time.Time) { e.pacer.waited.Add(int64(clock.Now().Sub(start))) }(clock.Now())
	return e.Exchange.Swap(ctx, out)
}

func (p *pacer) begin(t Time) {
	p.waited.Store(0)
	if t > p.run.Plan.Logged() {
		p.holdIfStale(t)
	}
	if p.controller != nil && !p.holding {
		p.run.Store.Budget.Quota.Set(p.controller.Quota())
	}
}

// A tick is stale if a later one was due when the run began, or once it has been missed for longer than
// both of these.
const (
	staleAfter     = 10 * time.Second
	staleIntervals = 10
)

// holdIfStale holds input back if the tick at t is stale, and lets it in again if not. After downtime
// a job runs the ticks at which a window or timer is due. New records in those batches would be
// dated in the past, and would make more ticks due, through to the present. The zero time is no tick.
func (p *pacer) holdIfStale(t Time) {
	at, interval := time.UnixMilli(int64(t)), p.run.Graph.Interval
	stale := t != 0 && (p.began.Sub(at) >= interval || p.run.Clock.Missed().Sub(at) > max(staleAfter, staleIntervals*interval))
	if stale == p.holding {
		return
	}
	budget := p.run.Store.Budget
	budget.Overloaded.Store(stale)
	if p.holding = stale; stale {
		budget.Quota.Set(0)
	} else if p.controller == nil {
		budget.Quota.Set(intake.Unlimited)
	}
}

func (p *pacer) end(b *Batch) {
	g, budget, now := b.Graph, b.Store.Budget, b.Clock.Now()
	took := now.Sub(b.Started)
	var bytes int64
	for _, block := range b.Blocks {
		if block.Node == b.Env.Self() {
			bytes += block.Bytes
		}
	}
	if p.controller != nil && !p.holding {
		before := p.controller.Quota()
		// A batch takes equally long on all nodes, so that alone would never even out their shares. Leaving
		// out half the wait lets an idle node take more, and still holds all back if the network is slow.
		own := took - time.Duration(p.waited.Load())/2
		budget.Overloaded.Store(p.controller.Observe(bytes, own, b.Started.Sub(b.At())))
		// The next batch is filling already, and need not wait for the one after to gain from this.
		budget.Quota.Refill(p.controller.Quota()-before, intake.Unlimited)
	}
	b.Starved = budget.Starved() && took < g.Interval*3/4 && bytes >= budget.Limit()/2
	if b.Starved && now.Sub(p.advised) >= time.Minute {
		p.advised = now
		g.Logger.Info("the byte budget limits the input rate; raise it with WithMemory, shorten the interval, or use WithSpill",
			"budget", humanize.IBytes(uint64(budget.Limit())), "interval", g.Interval)
	}
}

// notBefore returns clock, set forward if it has stepped back behind the last logged batch, so that
// batch times go on rising without a wait. A stop runs one batch early, which is no such step.
func notBefore(clock actors.Clock, last Time, interval time.Duration) actors.Clock {
	if behind := time.UnixMilli(int64(last)).Sub(clock.Now()); behind > interval {
		return shiftedClock{clock, behind}
	}
	return clock
}

type shiftedClock struct {
	base actors.Clock
	by   time.Duration
}

func (c shiftedClock) Now() time.Time    { return c.base.Now().Add(c.by) }
func (c shiftedClock) Missed() time.Time { return c.base.Missed().Add(c.by) }

func (c shiftedClock) At(t time.Time, f func()) func() { return c.base.At(t.Add(-c.by), f) }
