package graph

import (
	"context"
	"errors"

	"github.com/millrace/millrace/actors"
	"github.com/millrace/millrace/internal/redact"
	"github.com/millrace/millrace/messages"
)

// Observer is told what a graph does on this node, from many goroutines. Only Ended may block.
type Observer interface {
	// Starting gives the nodes that will run, and Ended the job's error.
	Starting(nodes []*Node)
	Ended(err error)

	// Restoring begins a run, before it has any task, and Running says that it is ready for batches.
	Restoring(r *Run)
	Restored(fraction float64)
	Running()

	// BatchStarted is followed by steps, one at a time, and by BatchCompleted unless one fails. A step
	// is a node's Build, or a job. The node of the job that updates the state is nil.
	BatchStarted(b *Batch)
	Supplied(n *Node, records int64)
	StepStarted(n *Node, job bool)
	StepEnded(err error)
	BatchCompleted(b *Batch)

	// Failed gives an error that will be tried again, and Recovered says that a try has succeeded.
	Failed(n *Node, err error)
	Recovered(n *Node)
	SourceStarted(n *Node)
	SourceStopped(n *Node, err error)

	CheckpointStarted(t Time)
	StateWritten(bytes int64)
	CheckpointCommitted(t Time)
}

// Observe returns the graph's observer, which create makes the first time.
// Once the graph is frozen that is too late, and the result is nil.
func (g *Graph) Observe(create func() Observer) Observer {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.frozen {
		g.faults = append(g.faults, errors.New("dstream: a listener was added after Start; add it first"))
		return nil
	}
	if g.observer == nil {
		g.observer = create()
	}
	return g.observer
}

// End tells the observer that the job is over, and returns its error with credentials masked.
func (g *Graph) End(err error) error {
	err = redact.Error(err)
	g.observed().Ended(err)
	return err
}

// observed may be called once the graph is frozen.
func (g *Graph) observed() Observer {
	if g.observer == nil {
		return nobody{}
	}
	return g.observer
}

type nobody struct{}

func (nobody) Starting([]*Node)           {}
func (nobody) Ended(error)                {}
func (nobody) Restoring(*Run)             {}
func (nobody) Restored(float64)           {}
func (nobody) Running()                   {}
func (nobody) BatchStarted(*Batch)        {}
func (nobody) Supplied(*Node, int64)      {}
func (nobody) StepStarted(*Node, bool)    {}
func (nobody) StepEnded(error)            {}
func (nobody) BatchCompleted(*Batch)      {}
func (nobody) Failed(*Node, error)        {}
func (nobody) Recovered(*Node)            {}
func (nobody) SourceStarted(*Node)        {}
func (nobody) SourceStopped(*Node, error) {}
func (nobody) CheckpointStarted(Time)     {}
func (nobody) StateWritten(int64)         {}
func (nobody) CheckpointCommitted(Time)   {}

// observeSources has the observer, if there is one, follow the sources of nodes.
func (g *Graph) observeSources(nodes []*Node) {
	for _, n := range nodes {
		if n.Input != nil && g.observer != nil {
			source := n.Input.Source
			n.Input.Source = func() actors.Source { return observedSource{source(), n} }
		}
	}
}

type observedSource struct {
	actors.Source
	node *Node
}

func (s observedSource) Run(ctx context.Context, wake func()) error {
	observer := s.node.Graph.observer
	observer.SourceStarted(s.node)
	err := s.Source.Run(ctx, wake)
	if ctx.Err() != nil {
		observer.SourceStopped(s.node, nil)
	} else {
		observer.SourceStopped(s.node, err)
	}
	return err
}

func (s observedSource) Take(partial bool) ([]actors.SealedBlock, []messages.PartitionStatus) {
	blocks, partitions := s.Source.Take(partial)
	if len(blocks) > 0 {
		s.node.Graph.observer.Recovered(s.node)
	}
	return blocks, partitions
}
