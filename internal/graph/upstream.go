package graph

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
