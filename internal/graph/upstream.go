package graph

import "slices"

// Upstream returns the vertices without inputs from which records reach v.
func (v *Vertex) Upstream() []*Vertex { return v.roots(true, map[*Vertex]bool{}) }

// Origins is Upstream without the vertices that reach v only through a consulted edge.
func (v *Vertex) Origins() []*Vertex { return v.roots(false, map[*Vertex]bool{}) }

func (v *Vertex) roots(consulted bool, visited map[*Vertex]bool) (roots []*Vertex) {
	if visited[v] {
		return nil
	}
	visited[v] = true
	if len(v.Inputs) == 0 {
		return []*Vertex{v}
	}
	for _, edge := range v.Inputs {
		if consulted || !edge.Consulted {
			roots = append(roots, edge.From.roots(consulted, visited)...)
		}
	}
	return roots
}

// traceSources marks the edges on which one source's records meet another's, before an operator that traces them.
// A record may have no origin there: a queue gives none, and a shuffle drops it.
func (g *Graph) traceSources() {
	traced := map[*Vertex]bool{}
	for _, v := range slices.Backward(g.Vertices) {
		if !v.Traces && !traced[v] {
			continue
		}
		meet := len(v.Inputs) > 1 && len(v.Origins()) > 1
		for i, edge := range v.Inputs {
			traced[edge.From] = true
			v.Inputs[i].traced = edge.OneToOne && len(v.Origins()) > 1
			if !meet || edge.Mode != Forward {
				continue
			}
			if sources := edge.From.Origins(); len(sources) == 1 {
				v.Inputs[i].stream = sources[0].Op.Name
			}
		}
	}
}
