package driver

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/millrace/millrace/actors"
	"github.com/millrace/millrace/internal/fault"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/journal"
	"github.com/millrace/millrace/messages"
)

// step names a method of [graph.Nodes]. At most one call of each is under way.
type step uint8

const (
	generateJobs step = iota
	clearMetadata
	encodeState
	writeState
	steps
)

type (
	// call has every node take a step. The reply is answer; a node that fails ends the job instead.
	call struct {
		Step  step
		Batch messages.Batch // whole for generateJobs, and otherwise only its time
		Full  bool
	}
	answer struct {
		Step    step
		Jobs    []messages.Job
		Outlook actors.Outlook
		Files   []journal.StateFile
	}
	// leave tells the leader that the sender has been asked to stop.
	leave struct{}
)

// localNode takes steps on this node.
type localNode struct {
	*graph.Run
	member *member
}

func (e *epoch) local() localNode { return localNode{e.run, e.member} }

func (n localNode) take(ctx context.Context, c call) (a answer, err error) {
	switch a.Step = c.Step; c.Step {
	case generateJobs:
		n.member.count(c.Batch.Time, n.Plan)
		a.Jobs, err = n.GenerateJobs(ctx, c.Batch)
	case clearMetadata:
		a.Outlook, err = n.ClearMetadata(ctx, c.Batch.Time)
	case encodeState:
		err = n.Encode(ctx, c.Batch.Time, c.Full)
	case writeState:
		a.Files, err = n.WriteState(ctx)
	}
	return a, err
}

// deputize is the actor that does on another node what the leader's generator asks of the graph.
func (e *epoch) deputize(ctx actor.Context) {
	if e.ctx.Err() != nil {
		return
	}
	switch m := ctx.Message().(type) {
	case messages.ClearCheckpointData:
		e.run.ClearCheckpointData(m.Time)
	case call:
		e.goroutines.Go(func() {
			err := fault.ErrGoexit
			defer func() {
				if err != nil {
					e.end(err)
				}
			}()
			err = fault.Catch("the graph", func() error {
				a, err := e.local().take(e.ctx, m)
				if err == nil {
					e.link.tell(0, a)
				}
				return err
			})
		})
	}
}

// allNodes implements [graph.Nodes] on the leader.
type allNodes struct {
	local localNode
	link  *link
	gate  gate

	mu      sync.Mutex
	waiting [steps]*tally
}

// tally gathers the other nodes' answers to one call.
type tally struct {
	answers  map[int]answer
	complete chan struct{}
}

// everywhere takes a step on all nodes at once, and returns their answers, the leader's first.
func (n *allNodes) everywhere(ctx context.Context, c call) ([]answer, error) {
	t := &tally{answers: map[int]answer{}, complete: make(chan struct{})}
	n.mu.Lock()
	n.waiting[c.Step] = t
	n.mu.Unlock()
	n.link.tellAll(c)
	own, err := n.local.take(ctx, c)
	if err != nil {
		return nil, err
	}
	n.answered(0, own)
	select {
	case <-t.complete:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	answers := make([]answer, len(t.answers))
	for node, a := range t.answers {
		answers[node] = a
	}
	return answers, nil
}

func (n *allNodes) answered(from int, a answer) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if a.Step >= steps || n.waiting[a.Step] == nil {
		return
	}
	t := n.waiting[a.Step]
	if t.answers[from] = a; len(t.answers) == n.link.round.Nodes() {
		n.waiting[a.Step] = nil
		close(t.complete)
	}
}

var errDiverged = errors.New("dstream: the nodes have made different jobs of one batch; run the same program on all")

func (n *allNodes) GenerateJobs(ctx context.Context, batch messages.Batch) ([]messages.Job, error) {
	if !n.gate.admit(batch.Time) {
		<-ctx.Done()
		return nil, context.Cause(ctx)
	}
	answers, err := n.everywhere(ctx, call{Step: generateJobs, Batch: batch})
	if err != nil {
		return nil, err
	}
	for _, a := range answers {
		if !slices.Equal(a.Jobs, answers[0].Jobs) {
			return nil, errDiverged
		}
	}
	return answers[0].Jobs, nil
}

func (n *allNodes) ClearMetadata(ctx context.Context, t graph.Time) (all actors.Outlook, err error) {
	answers, err := n.everywhere(ctx, call{Step: clearMetadata, Batch: messages.Batch{Time: t}})
	for _, a := range answers {
		all = graph.Merge(all, a.Outlook)
	}
	return all, err
}

func (n *allNodes) Encode(ctx context.Context, t graph.Time, full bool) error {
	n.gate.noteEncoded(t)
	_, err := n.everywhere(ctx, call{Step: encodeState, Batch: messages.Batch{Time: t}, Full: full})
	return err
}

func (n *allNodes) WriteState(ctx context.Context) (files []journal.StateFile, err error) {
	answers, err := n.everywhere(ctx, call{Step: writeState})
	for _, a := range answers {
		files = append(files, a.Files...)
	}
	return files, err
}

func (n *allNodes) ClearCheckpointData(t graph.Time) {
	n.link.tellAll(messages.ClearCheckpointData{Time: t})
	n.local.ClearCheckpointData(t)
	n.gate.noteCommitted(t)
}
