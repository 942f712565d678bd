package graph

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/millrace/millrace/internal/engine"
)

// Terms is what a graph must know of its job's settings.
type Terms struct {
	Interval  time.Duration
	Durable   bool // it has a checkpoint
	Spills    bool
	Clustered bool // records cross the network
	WallClock bool // its clock tells the real time
}

// Builder gathers a program's operators, and the mistakes in it. It is safe for concurrent use.
type Builder struct {
	Terms

	mu       sync.Mutex
	vertices []*Vertex // in the order they were added, which puts parents first
	faults   []error
	graph    *Graph // set by Freeze
}

// Vertex is an operator's place in a graph. It does not change once that is frozen.
type Vertex struct {
	Spec
	Op *engine.Op // its Name is the kind until the user gives another
	// Step is how often it runs: its parents' slide.
	Step Time
	// Index is its place among the vertices of the frozen graph.
	Index int

	builder *Builder
	named   bool
	cached  bool
	ordered bool        // an operator after it needs each key's records in the order of their source
	readers map[int]int // by port
}

// Stream is a vertex whose records the compiler knows to be of type T. It is what a dstream.DStream is.
type Stream[T any] struct {
	_      [0]*T
	vertex *Vertex
}

// Typed returns v as a stream of T.
func Typed[T any](v *Vertex) *Stream[T] { return &Stream[T]{vertex: v} }

// Erased returns the vertex of a stream.
func Erased[T any](s *Stream[T]) *Vertex { return s.vertex }

// Add adds an operator to the graph of its first input.
func Add(spec Spec) *Vertex { return spec.Inputs[0].From.builder.Add(spec) }

// Add adds an operator, whose inputs must have one slide.
func (b *Builder) Add(spec Spec) *Vertex {
	interval := max(Time(b.Interval.Milliseconds()), 1) // a bad one is a fault of its own
	v := &Vertex{Spec: spec, Op: engine.NewOp(spec.Kind), Step: interval, builder: b, readers: map[int]int{}}
	v.Inputs = nil
	for i, edge := range spec.Inputs {
		switch parent := edge.From; {
		case parent.builder != b:
			v.Faultf("reads %v, which belongs to another Context", parent.Op)
			continue
		case edge.Port == LettersPort: // a window finds them in each of its input's batches
			v.Step = parent.Step
		case i == 0:
			v.Step = parent.Slide
		case parent.Slide != v.Step:
			v.Faultf("combines streams that slide by %v and by %v; give both the same slide with Window",
				Duration(v.Step), Duration(parent.Slide))
		}
		v.Inputs = append(v.Inputs, edge)
	}
	if v.Slide == 0 {
		v.Slide = v.Step
	}
	tooLate := fmt.Sprintf("%v was added after Start; build the whole graph first", v.Op)
	b.Change(tooLate, func() { b.vertices = append(b.vertices, v) })
	return v
}

// Fault records a mistake that Freeze will report.
func (b *Builder) Fault(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.faults = append(b.faults, err)
}

// Change calls f, unless the graph is frozen. That is then the fault that tooLate describes, if it is not empty.
func (b *Builder) Change(tooLate string, f func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.graph == nil {
		f()
	} else if tooLate != "" {
		b.faults = append(b.faults, errors.New("dstream: "+tooLate))
	}
}

// Faults returns the mistakes recorded so far. Some are made after Freeze.
func (b *Builder) Faults() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return errors.Join(b.faults...)
}

// Terms returns those of the vertex's job.
func (v *Vertex) Terms() Terms { return v.builder.Terms }

// Amend changes the spec of a vertex, on behalf of the user's call of method.
func (v *Vertex) Amend(method string, f func(*Spec)) {
	v.builder.Change(fmt.Sprintf("%v: %s was called after Start; call it while building the graph", v.Op, method), func() { f(&v.Spec) })
}

// Rename sets the name under which the operator is reported and its state is filed.
func (v *Vertex) Rename(name string) {
	v.builder.Change("", func() {
		if name == "" {
			v.Faultf("its name is empty")
			return
		}
		v.Op.Name, v.named = name, true
	})
}

// Named reports whether the user has given the operator a name.
func (v *Vertex) Named() bool { return v.named }

// Cache has each batch computed once even if it has only one reader.
func (v *Vertex) Cache() { v.builder.Change("", func() { v.cached = true }) }

// IsRead reports whether an operator that runs reads a port of v.
func (v *Vertex) IsRead(port int) bool { return v.readers[port] > 0 }

// Caches reports whether the records at a port are stored, so that all their readers share one computation.
func (v *Vertex) Caches(port int) bool { return v.readers[port] > 1 || port == 0 && v.cached }
