// Package graph holds a job's streams and outputs, and runs them batch by batch.
//
// A [Graph] is built once. [Graph.Resume] compares it with a checkpoint, and [Graph.Load] returns a
// [Run]: the graph on one node for one epoch, which is what the actors drive. One run of a graph
// ends before the next is loaded.
package graph

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/actors"
	"github.com/millrace/millrace/internal/journal/storage"
)

// Config holds a graph's settings, with no defaults left to fill in.
type Config struct {
	Interval    time.Duration
	Workers     int
	Memory      int64 // the byte budget
	Retention   int64 // the limit on records kept beyond their batch
	SpillDir    string
	SpillLimit  int64
	RateControl bool
	Storage     storage.Storage // nil without a checkpoint
	Dropped     []string        // operators whose stored state may be discarded
	Clustered   bool            // records cross the network
	Clock       actors.Clock
	WallClock   bool // Clock tells the real time
	Logger      *slog.Logger
	Stdout      io.Writer // nil for os.Stdout
	// SkipBackoff, if set, replaces the wait before a sink's or a replay's next try, and may give up with an error.
	SkipBackoff func(tries int, err error) error
}

// Graph is a program's nodes, in the order they were made, which puts parents first.
type Graph struct {
	Config
	// Batches and Records count the batches completed and their input.
	Batches, Records atomic.Int64

	mu     sync.Mutex
	nodes  []*Node
	faults []error
	frozen bool
	live   []*Node // set by Freeze: the nodes that an output or a source needs

	observer Observer // nil if nobody listens; fixed by Freeze
}

// Fault records a mistake that Freeze will report.
func (g *Graph) Fault(err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.faults = append(g.faults, err)
}

// Nodes returns the nodes that run, or nil before Freeze.
func (g *Graph) Nodes() []*Node {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.live
}

// Faults returns the mistakes recorded so far.
func (g *Graph) Faults() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	return errors.Join(g.faults...)
}

func (g *Graph) add(n *Node) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.frozen {
		g.faults = append(g.faults, fmt.Errorf("dstream: %v was added after Start; build the whole graph first", n.Op))
		return
	}
	g.nodes = append(g.nodes, n)
}

// Freeze ends the building, checks the whole graph, and returns every fault.
func (g *Graph) Freeze() error {
	g.mu.Lock()
	nodes, again := g.nodes, g.frozen
	g.frozen = true
	g.mu.Unlock()
	if again {
		g.observed().Starting(g.Nodes())
		return g.Faults()
	}
	live := g.prune(nodes)
	g.name(live)
	for _, n := range live {
		n.check()
	}
	g.mu.Lock()
	g.live = live
	g.mu.Unlock()
	g.observeSources(live)
	g.observed().Starting(live)
	return g.Faults()
}

// prune returns the nodes that have to run, and counts each one's readers.
func (g *Graph) prune(nodes []*Node) (live []*Node) {
	outputs := 0
	for i := len(nodes) - 1; i >= 0; i-- {
		n := nodes[i]
		if n.Output {
			outputs++
		}
		if n.live = n.Output || n.readers > 0 || n.Input != nil; n.live {
			for _, parent := range n.Parents {
				parent.readers++
			}
		}
	}
	if outputs == 0 {
		g.Fault(errors.New("dstream: the job has no output operation, so nothing would run; add one, such as Print or ForeachRDD"))
	}
	for _, n := range nodes {
		if n.live {
			live = append(live, n)
		}
	}
	return live
}

// name makes the names of nodes that are filed by name unique, or records why it may not.
func (g *Graph) name(live []*Node) {
	owners := map[string]*Node{}
	for _, n := range live {
		if len(n.tables) == 0 && n.Input == nil {
			continue
		}
		name := n.Op.Name
		if other := owners[name]; other != nil && (g.Storage != nil || n.named && other.named) {
			n.Faultf("shares its name with %v, and what they store is filed by name; give one of them another with Named", other.Op)
			continue
		}
		for i := 2; owners[n.Op.Name] != nil; i++ {
			n.Op.Name = fmt.Sprintf("%s#%d", name, i)
		}
		owners[n.Op.Name] = n
	}
}
