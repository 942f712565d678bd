package graph

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/journal"
)

// Graph is the operators that run: those that an output or a source needs, parents first.
type Graph struct {
	Terms
	Vertices []*Vertex
}

// Freeze ends the building and checks the whole graph. Later calls return the same graph.
// It must not run while Faults returns an error.
func (b *Builder) Freeze() *Graph {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.graph != nil {
		return b.graph
	}
	g := &Graph{Terms: b.Terms, Vertices: prune(b.vertices)}
	g.makeNamesUnique()
	g.traceSources()
	for i, v := range g.Vertices {
		v.Index = i
		g.check(v)
	}
	for _, v := range b.vertices {
		for _, err := range v.faults {
			b.faults = append(b.faults, fmt.Errorf("dstream: %v: %w", v.Op, err))
		}
	}
	if !slices.ContainsFunc(g.Vertices, func(v *Vertex) bool { return v.Output }) {
		b.faults = append(b.faults, errors.New("dstream: the job has no output operation, so nothing would run; add one, such as Print or ForeachRDD"))
	}
	b.graph = g
	return g
}

// prune returns the vertices that have to run, and counts each one's readers.
func prune(all []*Vertex) (live []*Vertex) {
	for _, v := range slices.Backward(all) {
		if v.Output || v.Source != nil || len(v.readers) > 0 {
			live, v.ordered = append(live, v), v.ordered || v.Ordered
			for _, edge := range v.Inputs {
				edge.From.readers[edge.Port]++
				edge.From.ordered = edge.From.ordered || v.ordered || edge.Mode == ByKeyInOrder
			}
		}
	}
	slices.Reverse(live)
	return live
}

// makeNamesUnique numbers the operators that are filed under one name, or records why it may not.
func (g *Graph) makeNamesUnique() {
	owners := map[string]*Vertex{}
	for _, v := range g.Vertices {
		if len(v.Tables) == 0 && v.Source == nil {
			continue
		}
		name := v.Op.Name
		if other := owners[name]; other != nil && (g.Durable || v.named && other.named) {
			v.Faultf("shares its name with %v, and what they store is filed by name; give one of them another with Named", other.Op)
			continue
		}
		for i := 2; owners[v.Op.Name] != nil; i++ {
			v.Op.Name = fmt.Sprintf("%s#%d", name, i)
		}
		owners[v.Op.Name] = v
	}
}

func (g *Graph) check(v *Vertex) {
	if err := v.checkPolicy(); err != nil {
		v.Faultf("%w", err)
	}
	if v.Check != nil {
		if err := v.Check(v.IsRead); err != nil {
			v.Faultf("%w", err)
		}
	}
	if err := v.unsendable(); err != nil && g.Clustered {
		v.Faultf("its records cannot be sent to another node: %w", err)
	}
	if spills := g.Spills && v.Source != nil && !v.Source.Replayable; !g.Durable && !spills {
		return
	}
	for _, t := range v.Tables {
		if _, _, err := t.Schema(); err != nil {
			v.Faultf("its %s cannot be stored: %w", t.Name, err)
			return
		}
	}
}

func (v *Vertex) unsendable() (err error) {
	for _, edge := range v.Inputs {
		if edge.Mode != Forward {
			err = errors.Join(err, edge.cargo().Check())
		}
	}
	for _, cargo := range v.Sends {
		err = errors.Join(err, cargo.Check())
	}
	return err
}

// Sources returns the number of operators that read no other.
func (g *Graph) Sources() (n int) {
	for _, v := range g.Vertices {
		if len(v.Inputs) == 0 {
			n++
		}
	}
	return n
}

// Receivers returns the inputs that one of so many nodes receives. Those that run once are dealt in turn.
func (g *Graph) Receivers(node, nodes int) (inputs []*Vertex) {
	dealt := 0
	for _, v := range g.Vertices {
		if v.Source == nil {
			continue
		}
		if v.Source.Everywhere || dealt%nodes == node {
			inputs = append(inputs, v)
		}
		if !v.Source.Everywhere {
			dealt++
		}
	}
	return inputs
}

// Stored describes the operators that store something. Their tables have no ids yet.
func (g *Graph) Stored() (operators []journal.Operator) {
	for _, v := range g.Vertices {
		if len(v.Tables) == 0 {
			continue
		}
		op := journal.Operator{Name: v.Op.Name, Kind: v.Kind, Settings: v.settings()}
		for _, t := range v.Tables {
			key, value, _ := t.Schema() // Freeze has checked it
			op.Tables = append(op.Tables, journal.Table{Name: t.Name, Key: key, Value: value})
		}
		operators = append(operators, op)
	}
	return operators
}

// Describe returns what the programs of a cluster's nodes must agree on. It cannot see into their functions.
func (g *Graph) Describe() []string {
	lines := []string{fmt.Sprintf("a batch interval of %v", g.Interval)}
	for _, v := range g.Vertices {
		parts := []string{fmt.Sprintf("a %s named %q", v.Kind, v.Op.Name), fmt.Sprintf("every %v", Duration(v.Slide))}
		for _, edge := range v.Inputs {
			parts = append(parts, fmt.Sprintf("reading operator %d", edge.From.Index+1))
		}
		if v.settings() != "" {
			parts = append(parts, "with "+v.settings())
		}
		lines = append(lines, fmt.Sprintf("operator %d (%s)", v.Index+1, strings.Join(parts, ", ")))
	}
	for _, op := range g.Stored() {
		for _, t := range op.Tables {
			lines = append(lines, fmt.Sprintf("the %s of %q with keys %q and values %q", t.Name, op.Name, t.Key, t.Value))
		}
	}
	return lines
}

// Culprit returns the innermost of the graph's operators that has caused err, or nil. An output's error
// holds that of the operator that failed on the way to it.
func (g *Graph) Culprit(err error) (culprit *Vertex) {
	for {
		blame, ok := errors.AsType[*engine.OpError](err)
		if !ok {
			return culprit
		}
		if at := slices.IndexFunc(g.Vertices, func(v *Vertex) bool { return v.Op == blame.Op }); at >= 0 {
			culprit = g.Vertices[at]
		}
		err = blame.Err
	}
}
