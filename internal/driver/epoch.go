package driver

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/millrace/millrace/actors"
	"github.com/millrace/millrace/internal/engine/keygroup"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/mesh"
)

// epoch is one node's crew in one round.
type epoch struct {
	*crew
	member *member
	round  mesh.Round
	link   *link
	run    *graph.Run

	// The rest is the leader's.
	begin     begin
	nodes     *allNodes
	changing  context.Context // ends when a node wants to join or to leave
	change    context.CancelFunc
	dismissed []int // the nodes on which the job ends if the epoch finishes

	mu      sync.Mutex
	leaving map[int]bool
}

func newEpoch(m *member, round mesh.Round) *epoch {
	c := newCrew(m.life.alive, m.system, m.remaining(), m.graph)
	return &epoch{
		crew: c, member: m, round: round, link: newLink(m.system, round, c.end),
		dismissed: everyone(round), leaving: map[int]bool{},
	}
}

// claimed is what the leader has written to the log.
type claimed struct {
	Job   string
	Epoch int64
}

// prepare returns once all nodes have loaded the checkpoint and spawned their actors.
func (e *epoch) prepare() error {
	plan, leader, number, err := e.agree()
	if err != nil {
		return err
	}
	setup := graph.Setup{
		Lifetime: e.ctx, Go: e.goroutines.Go, Plan: plan, Members: e.round.Members(),
		Workers: min(e.round.Workers(), max(keygroup.Count/e.round.Nodes(), 1)),
	}
	if e.round.Nodes() > 1 {
		setup.Exchange = e.round
	}
	if e.run, err = e.graph.Load(e.ctx, setup); err != nil {
		return err
	}
	if err := e.crew.begin(e.run, number); err != nil {
		return err
	}
	outlooks, err := share(e.ctx, e.round, e.run.Outlook(plan.Manifest.Time))
	if err != nil {
		return err
	}
	if leader != nil {
		e.spawnAsLeader(leader, outlooks)
	} else {
		e.spawnAsFollower()
	}
	e.round.Listen(e.link.receive)
	if _, err := share(e.ctx, e.round, "ready"); err != nil {
		return err
	}
	e.member.publish(e.member.life, e.run)
	e.graph.Logger.Info("the epoch has begun", "epoch", number, "nodes", e.round.Nodes(), "leader", setup.Members[0], "leading", leader != nil)
	return nil
}

// agree has the leader claim the log. Nobody writes it then until the epoch has begun, so the others
// read the same plan, unless theirs is another checkpoint.
func (e *epoch) agree() (plan *graph.Plan, leader *graph.Leader, number int64, err error) {
	var own claimed
	if e.round.Self() == 0 {
		if plan, leader, err = e.takeOver(); err != nil {
			return nil, nil, 0, err
		}
		own = claimed{plan.Manifest.Job, leader.Log.Epoch()}
	}
	claims, err := share(e.ctx, e.round, own)
	if err != nil || leader != nil {
		return plan, leader, own.Epoch, err
	}
	plan, recovered, err := e.graph.Resume(e.ctx)
	if err != nil {
		return nil, nil, 0, err
	}
	if (claimed{plan.Manifest.Job, recovered.Epoch()}) != claims[0] {
		return nil, nil, 0, fmt.Errorf("dstream: %v does not hold the checkpoint that the leader at %s is writing; "+
			"give all nodes the same shared directory or store", e.graph.Storage, e.round.Members()[0])
	}
	return plan, nil, claims[0].Epoch, nil
}

// takeOver claims the log. A successor's claim comes either before the Confirm, which then fails, or
// after the Resume, and then has the number that ours needs. So a deposed leader cannot fence it.
func (e *epoch) takeOver() (*graph.Plan, *graph.Leader, error) {
	plan, recovered, err := e.graph.Resume(e.ctx)
	if err != nil {
		return nil, nil, err
	}
	if err := e.round.Confirm(e.ctx); err != nil {
		return nil, nil, err
	}
	leader, err := claim(e.ctx, e.graph, plan, recovered, nil)
	return plan, leader, err
}

// share returns each node's value.
func share[T any](ctx context.Context, round mesh.Round, own T) ([]T, error) {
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

func (e *epoch) spawnAsLeader(leader *graph.Leader, outlooks []actors.Outlook) {
	var outlook actors.Outlook
	for _, o := range outlooks {
		outlook = graph.Merge(outlook, o)
	}
	e.changing, e.change = context.WithCancel(e.ctx)
	e.nodes = &allNodes{local: e.local(), link: e.link, gate: gate{settled: make(chan struct{})}}
	leader.Nodes = e.nodes
	own := e.spawnNode(e.run)
	nodes := []nodePIDs{own}
	var receivers []*actor.PID
	for node := 1; node < e.round.Nodes(); node++ {
		nodes = append(nodes, nodePIDs{e.link.proxy(node, blockManagerRole), e.link.proxy(node, executorRole)})
		for i := range receiversOf(e.graph, node, e.round.Nodes()) {
			receivers = append(receivers, e.link.proxy(node, receiverRole+role(i)))
		}
	}
	core := e.spawnLeader(e.run, leader, outlook, nodes)
	e.link.serve(ownerRole, e.owner)
	e.link.serve(trackerRole, core.tracker)
	e.link.serve(schedulerRole, core.scheduler)
	e.link.direct = func(from int, message any) {
		switch m := message.(type) {
		case answer:
			e.nodes.answered(from, m)
		case leave:
			e.mu.Lock()
			defer e.mu.Unlock()
			e.leaving[from] = true
			e.change()
		}
	}
	e.begin = begin{core, append(e.spawnReceivers(e.run, own, core.tracker), receivers...), e.member.started, e.handOver}
}

func (e *epoch) spawnAsFollower() {
	own := e.spawnNode(e.run)
	e.link.serve(blockManagerRole, own.blockManager)
	e.link.serve(executorRole, own.executor)
	for i, pid := range e.spawnReceivers(e.run, own, e.link.proxy(0, trackerRole)) {
		e.link.serve(receiverRole+role(i), pid)
	}
	e.link.proxy(0, ownerRole)
	e.link.proxy(0, schedulerRole)
	deputy := e.spawn(actor.PropsFromFunc(e.deputize))
	e.link.direct = func(_ int, message any) { e.root.Send(deputy, message) }
}

// work returns when the epoch is over: nil if this node leads it, and has brought it to a clean end.
func (e *epoch) work() error {
	if e.round.Self() == 0 {
		defer context.AfterFunc(e.member.life.stopping, e.change)()
		defer context.AfterFunc(e.round.Newcomer(), e.change)()
		return e.lead(e.changing, e.begin)
	}
	e.member.started()
	defer context.AfterFunc(e.member.life.stopping, func() { e.link.tell(0, leave{}) })()
	<-e.ctx.Done()
	return context.Cause(e.ctx)
}

// handOver is called once all input is logged. If any node stays, it ends the epoch at the next
// checkpoint with no batch of its own, and returns true.
func (e *epoch) handOver() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.member.life.stopping.Err() != nil {
		e.leaving[0] = true
	}
	if len(e.leaving) == e.round.Nodes() {
		return false
	}
	e.dismissed = slices.Collect(maps.Keys(e.leaving))
	e.goroutines.Go(func() {
		e.nodes.gate.drain(e.ctx)
		e.end(errFinished)
	})
	return true
}
