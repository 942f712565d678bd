package operator

import (
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
)

// Letters adds the stream of the records of in on which an operator that reads it fails, as dstream.Letters.
func Letters(in, of *graph.Vertex, letter *raw.Type) *graph.Vertex {
	of.SetLetters(in, letter)
	return Aside(of, graph.LettersPort, "DeadLetters", letter)
}
