package driver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/journal"
	"github.com/millrace/millrace/internal/mesh"
	"github.com/millrace/millrace/internal/redact"
	"github.com/millrace/millrace/internal/worker"
	"github.com/millrace/millrace/messages"
)

// member is one life of a job as one node of a cluster. It runs one epoch in each round.
type member struct {
	*Job
	life    *life
	graph   *graph.Graph
	meters  *worker.Meters
	system  *actor.ActorSystem
	started func()

	// For the batch limit: ran batches have been begun here for the first time, the last at latest.
	ran    int
	latest graph.Time
}

// run runs epochs until this node is dismissed, or cannot take part.
func (m *member) run() error {
	if err := m.check(m.graph); err != nil {
		return err
	}
	m.system = m.cfg.System
	if m.system == nil {
		m.system = actor.NewActorSystem(actor.WithDeadLetterRequestLogging(false),
			actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }))
		defer m.system.Shutdown()
	}
	cluster := m.cfg.Cluster
	if cluster == nil {
		cluster = &alone{storage: m.cfg.Storage}
	}
	node, err := cluster.Open(mesh.Host{
		Workers: m.cfg.Workers, Graph: m.graph.Describe(), Logger: m.cfg.Logger, Stopping: m.life.stopping,
		Retire: m.life.retire, DryRun: m.mayTakeOver,
	})
	if err != nil {
		return err
	}
	defer node.Close()
	var last ending
	for last.kind != leaves {
		round, err := node.Next(m.life.alive)
		dismissal, dismissed := errors.AsType[*mesh.Dismissal](err)
		switch {
		case errors.Is(err, errNoMoreRounds), dismissed && last.kind == fails:
			return last.err
		case dismissed:
			return m.readVerdict(dismissal.Verdict)
		case err != nil:
			return err
		}
		last = m.runEpoch(round)
	}
	return last.err
}

// ending is how an epoch has ended on this node.
type ending struct {
	kind endingKind
	err  error
}

type endingKind int

const (
	finishes  endingKind = iota // cleanly
	interrupt                   // by an outage, or by what may stem from one; if it does not, it will happen again
	leaves                      // this node alone cannot go on
	fails                       // this node tries to end the job on all
)

// How long the end of a job waits for user code that ignores its context. An epoch that another may follow
// waits for as long as it takes, or a connector could be closed after it has been opened again.
const (
	failureGrace = 3 * time.Second
	finishGrace  = 20 * time.Second
)

func (m *member) runEpoch(round mesh.Round) (end ending) {
	alive, e := m.life.alive, newEpoch(m, round)
	defer context.AfterFunc(round.Context(), func() { e.end(context.Cause(round.Context())) })()
	end.err = e.prepare()
	prepared := end.err == nil
	if prepared {
		end.err = e.work()
	}
	e.link.close()
	e.end(end.err)
	grace := failureGrace
	switch err := end.err; {
	case alive.Err() != nil:
		end = ending{leaves, context.Cause(alive)}
	case err == nil:
		grace = finishGrace
	case mesh.IsOutage(err), round.Context().Err() != nil, !prepared && errors.Is(err, journal.ErrFenced), round.Confirm(alive) != nil:
		end.kind, grace = interrupt, 0
	case !prepared:
		end.kind = leaves
	default:
		end.kind = fails
	}
	if err := errors.Join(e.disband(alive, grace), e.closeTier()); err != nil {
		m.cfg.Logger.Warn("the epoch has left something behind", "error", err)
	}
	switch end.kind {
	case finishes:
		round.Conclude(alive, e.dismissed, "")
	case interrupt:
		m.cfg.Logger.Info("the epoch has ended", "reason", end.err)
	case fails:
		round.Conclude(alive, everyone(round), m.verdict(round, end.err))
	}
	return end
}

func everyone(round mesh.Round) []int {
	all := make([]int, round.Nodes())
	for i := range all {
		all[i] = i
	}
	return all
}

// verdict is a failure as the other nodes hear of it.
type verdict struct {
	Text     string
	Operator int // one more than the index of the vertex that caused it; 0 for none
}

func (m *member) verdict(round mesh.Round, err error) string {
	v := verdict{Text: fmt.Sprintf("the job failed on the node at %s: %v", address(round, round.Self()), redact.Error(err))}
	if culprit := m.graph.Culprit(err); culprit != nil {
		v.Operator = culprit.Index + 1
	}
	text, _ := json.Marshal(v) // plain data
	return string(text)
}

func (m *member) readVerdict(text string) error {
	if text == "" {
		return nil
	}
	v := verdict{Text: text}
	_ = json.Unmarshal([]byte(text), &v) // or else the text says what it can
	if v.Operator < 1 || v.Operator > len(m.graph.Vertices) {
		return errors.New(v.Text)
	}
	return &engine.OpError{Op: m.graph.Vertices[v.Operator-1].Op, Err: errors.New(v.Text)}
}

func address(round mesh.Round, node int) string {
	if members := round.Members(); node < len(members) {
		return members[node]
	}
	return "this process"
}

// batchesLeft returns the batch limit of the next epoch.
func (m *member) batchesLeft() int {
	if m.cfg.BatchLimit == 0 {
		return 0
	}
	return max(m.cfg.BatchLimit-m.ran, 1)
}

// memberWorker is a worker that counts toward its member's batch limit, and calls streamtest's hook.
type memberWorker struct {
	*worker.Worker
	member *member
}

func (w memberWorker) BuildBatch(ctx context.Context, request messages.BuildBatch) ([]messages.Job, error) {
	if m, t := w.member, request.Batch.Time; t > max(m.latest, w.Plan.Logged()) {
		m.latest = t
		m.ran++
	}
	return w.Worker.BuildBatch(ctx, request)
}

func (w memberWorker) EncodeState(ctx context.Context, request messages.EncodeState) error {
	if hook := w.member.cfg.BeforeCheckpoint; hook != nil {
		if err := hook(request.Time); err != nil {
			return err
		}
	}
	return w.Worker.EncodeState(ctx, request)
}
