package driver

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/journal"
	"github.com/millrace/millrace/internal/mesh"
	"github.com/millrace/millrace/internal/redact"
)

// member is a job as one node of a cluster. It runs one epoch in each round.
type member struct {
	*Job
	life    *life
	system  *actor.ActorSystem
	started func()

	// For the batch limit: ran batches have been begun here for the first time, the last at latest.
	ran    int
	latest graph.Time
}

// runInCluster runs epochs until this node is dismissed, or cannot take part.
func (j *Job) runInCluster(l *life, system *actor.ActorSystem, started func()) error {
	g := j.graph
	node, err := j.cfg.Cluster.Open(mesh.Host{Workers: g.Workers, Graph: describe(g), Logger: g.Logger, Stopping: l.stopping})
	if err != nil {
		return err
	}
	defer node.Close()
	m := &member{Job: j, life: l, system: system, started: started}
	var failure error // of the latest epoch, on this node
	for {
		round, err := node.Next(l.alive)
		if dismissal, ok := errors.AsType[*mesh.Dismissal](err); ok {
			if dismissal.Verdict == "" || failure != nil {
				return failure
			}
			return errors.New(dismissal.Verdict)
		} else if err != nil {
			return err
		}
		if failure, err = m.runEpoch(round); err != nil {
			return err
		}
	}
}

// runEpoch returns the failure with which it has tried to end the job on all nodes, or else the
// error for which this node alone leaves.
func (m *member) runEpoch(round mesh.Round) (failure, leave error) {
	alive, e := m.life.alive, newEpoch(m, round)
	defer context.AfterFunc(round.Context(), func() { e.end(context.Cause(round.Context())) })()
	err := e.prepare()
	prepared := err == nil
	if prepared {
		err = e.work()
	}
	e.link.close()
	err = errors.Join(err, e.disband(err))
	switch {
	case alive.Err() != nil:
		return nil, context.Cause(alive)
	case err == nil:
		round.Conclude(alive, e.dismissed, "")
	case mesh.IsOutage(err), round.Context().Err() != nil, !prepared && errors.Is(err, journal.ErrFenced), round.Confirm(alive) != nil:
		// Whatever went wrong may stem from the outage. If not, it will happen again.
		m.graph.Logger.Info("the epoch has ended", "reason", err)
	case !prepared:
		return nil, err
	default:
		round.Conclude(alive, everyone(round), fmt.Sprintf("the job failed on the node at %s: %v", round.Members()[round.Self()], redact.Error(err)))
		return err, nil
	}
	return nil, nil
}

func everyone(round mesh.Round) []int {
	all := make([]int, round.Nodes())
	for i := range all {
		all[i] = i
	}
	return all
}

// count notes that the batch of time t has begun, in a run with the given plan.
func (m *member) count(t graph.Time, plan *graph.Plan) {
	if t > max(m.latest, plan.Logged()) {
		m.latest = t
		m.ran++
	}
}

// remaining returns the settings of the next epoch.
func (m *member) remaining() Config {
	cfg := m.cfg
	if cfg.BatchLimit > 0 {
		cfg.BatchLimit = max(cfg.BatchLimit-m.ran, 1)
	}
	return cfg
}

// describe returns what the nodes' programs must agree on. It cannot see into their functions.
func describe(g *graph.Graph) []string {
	lines := []string{fmt.Sprintf("a batch interval of %v", g.Interval)}
	numbers := map[*graph.Node]int{}
	for i, n := range g.Nodes() {
		numbers[n] = i + 1
		parts := []string{fmt.Sprintf("a %s named %q", n.Kind, n.Op.Name), fmt.Sprintf("every %v", graph.Duration(n.Slide))}
		for _, parent := range n.Parents {
			parts = append(parts, fmt.Sprintf("reading operator %d", numbers[parent]))
		}
		if n.Settings != "" {
			parts = append(parts, "with "+n.Settings)
		}
		lines = append(lines, fmt.Sprintf("operator %d (%s)", i+1, strings.Join(parts, ", ")))
	}
	for _, op := range g.Operators() {
		for _, t := range op.Tables {
			lines = append(lines, fmt.Sprintf("the %s of %q with keys %q and values %q", t.Name, op.Name, t.Key, t.Value))
		}
	}
	return lines
}
