package dstream

import "github.com/millrace/millrace/internal/graph"

// Validator is a [Source], [Receiver] or [Sink] that can check its settings without any I/O.
type Validator interface {
	// Validate is called once, while the graph is built. Start reports its error.
	Validate() error
}

// validate records the fault of a source or sink of n, if it can tell of one.
func validate(n *graph.Node, connector any) {
	if v, ok := connector.(Validator); ok {
		if err := v.Validate(); err != nil {
			n.Faultf("%w", err)
		}
	}
}
