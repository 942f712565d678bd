package driver

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/millrace/millrace/actors"
	"github.com/millrace/millrace/internal/engine/keygroup"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/journal"
	"github.com/millrace/millrace/internal/journal/storage"
	"github.com/millrace/millrace/internal/mesh"
	"github.com/millrace/millrace/internal/worker"
	"github.com/millrace/millrace/messages"
)

// resumption is what the leader has read, and tells the other nodes.
type resumption struct {
	Plan  *graph.Plan
	Epoch int64 // of the latest claim; 0 if there has been none
}

// resume has the leader read the checkpoint and every node load it. Only then does the leader claim the
// log, so a program that cannot take the checkpoint over changes nothing. It returns the new epoch's number.
func (e *epoch) resume() (number int64, err error) {
	var own resumption
	var claim claimer
	if e.leads() {
		if own, claim, err = e.readPlan(); err != nil {
			return 0, err
		}
	}
	all, err := share(e.ctx, e.round, own)
	if err != nil {
		return 0, err
	}
	from := all[0]
	e.worker = worker.New(e.setup(from.Plan))
	if err := e.worker.Load(e.ctx); err != nil {
		return 0, e.explain(err, from)
	}
	if _, err := share(e.ctx, e.round, "loaded"); err != nil || e.cfg.Storage == nil {
		return 0, err
	}
	if e.leads() {
		if err := e.claim(claim); err != nil {
			return 0, err
		}
	}
	if _, err := share(e.ctx, e.round, "claimed"); err != nil {
		return 0, err
	}
	from.Epoch++
	if !e.leads() {
		err = e.explain(nil, from)
	}
	return from.Epoch, err
}

// readPlan reads the checkpoint, if there is one, and checks that the graph fits it. Until the claim, that
// changes nothing.
func (e *epoch) readPlan() (resumption, claimer, error) {
	interval, now := graph.Time(e.cfg.Interval.Milliseconds()), graph.Time(e.cfg.Clock.Now().UnixMilli())
	zero := now - now%interval
	plan := &graph.Plan{Manifest: journal.Manifest{Job: rand.Text(), Interval: interval, Zero: zero, Time: zero}}
	if e.cfg.Storage == nil {
		plan.Manifest.Job = graph.TransientJob + plan.Manifest.Job
		return resumption{Plan: plan}, nil, nil
	}
	recovered, err := journal.Recover(e.ctx, e.cfg.Storage)
	if err != nil {
		return resumption{}, nil, fmt.Errorf("dstream: reading the checkpoint in %v: %w", e.cfg.Storage, err)
	}
	if recovered.Manifest != nil && recovered.Manifest.Saved != 0 {
		return resumption{}, nil, fmt.Errorf("dstream: %v is a savepoint, which a job would use up; "+
			"make a checkpoint of it with `millrace restore`", e.cfg.Storage)
	}
	if recovered.Manifest == nil {
		_, err := plan.Upgrade(e.member.graph, nil)
		return resumption{Plan: plan}, claimAs(recovered, plan), err
	}
	plan, claim, err := e.upgrade(recovered)
	return resumption{plan, recovered.Epoch()}, claim, err
}

func (e *epoch) setup(plan *graph.Plan) worker.Setup {
	m, nodes := e.member, e.round.Nodes()
	setup := worker.Setup{
		Settings: e.cfg.Settings, Graph: m.graph, Faults: m.builder.Faults, Meters: m.meters, Observer: m.observer,
		Lifetime: e.ctx, Go: e.goroutines.Go, Plan: plan, Members: e.round.Members(),
		Layout: messages.Layout{Nodes: nodes, Workers: min(e.round.Workers(), max(keygroup.Count/nodes, 1))},
	}
	if nodes > 1 {
		setup.Exchange = e.round
	}
	// A stop runs one batch early, which does not count.
	lead := time.UnixMilli(int64(plan.Logged())).Sub(e.cfg.Clock.Now())
	e.ahead = lead > e.cfg.Interval
	if e.ahead {
		setup.Clock = shiftedClock{e.cfg.Clock, lead}
	}
	return setup
}

// explain returns why this node's storage does not hold the checkpoint that the leader has read, or else err.
func (e *epoch) explain(err error, from resumption) error {
	if e.cfg.Storage == nil || from.Epoch == 0 {
		return err
	}
	found, readErr := journal.Recover(e.ctx, e.cfg.Storage)
	switch {
	case readErr != nil && err == nil:
		return fmt.Errorf("dstream: reading the checkpoint in %v: %w", e.cfg.Storage, readErr)
	case readErr != nil:
		return err
	case found.Manifest == nil || found.Manifest.Job != from.Plan.Manifest.Job || found.Epoch() < from.Epoch:
		return fmt.Errorf("dstream: %v does not hold the checkpoint that the leader at %s is writing; "+
			"give all nodes the same shared directory or store", e.cfg.Storage, address(e.round, 0))
	case found.Epoch() != from.Epoch || found.Manifest.Time != from.Plan.Manifest.Time:
		return fmt.Errorf("dstream: the checkpoint in %v changed while it was read: %w", e.cfg.Storage, journal.ErrFenced)
	}
	return err
}

// claim makes this process the writer of the log. A successor's claim comes either before the Confirm,
// which then fails, or after our reading, and then has the number that ours needs. So a deposed leader
// cannot fence it.
func (e *epoch) claim(claim claimer) (err error) {
	if err := e.round.Confirm(e.ctx); err != nil {
		return err
	}
	e.log, err = claim(e.ctx)
	if dir, ok := e.cfg.Storage.(*storage.Directory); ok && err == nil {
		err = dir.RemoveTemporaries()
	}
	if err != nil {
		return fmt.Errorf("dstream: opening the checkpoint in %v: %w", e.cfg.Storage, err)
	}
	return nil
}

// share returns each node's value.
func share[T any](ctx context.Context, round mesh.Round, own T) ([]T, error) {
	if round.Nodes() == 1 {
		return []T{own}, nil
	}
	in, err := round.Swap(ctx, slices.Repeat([][]byte{encode(own)}, round.Nodes()))
	if err != nil {
		return nil, err
	}
	all := make([]T, len(in))
	for node, data := range in {
		if node == round.Self() {
			all[node] = own
		} else if err := decoding.Unmarshal(data, &all[node]); err != nil {
			return nil, malformed(round, node, err)
		}
	}
	return all, nil
}

// shiftedClock is a clock that has been set forward to the last logged batch, so that batch times go on
// rising without a wait.
type shiftedClock struct {
	base actors.Clock
	by   time.Duration
}

func (c shiftedClock) Now() time.Time                  { return c.base.Now().Add(c.by) }
func (c shiftedClock) Missed() time.Time               { return c.base.Missed().Add(c.by) }
func (c shiftedClock) At(t time.Time, f func()) func() { return c.base.At(t.Add(-c.by), f) }
