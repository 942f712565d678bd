package event

import "github.com/millrace/millrace/internal/graph"

// traits is what the operators after a stream must know of it while the graph is built.
type traits struct {
	// behind says that a record may be behind the watermark, or that the watermark may seem to fall, as the
	// lower of two does when one stream has ended. An operator then keeps the highest that it has seen.
	behind bool
	// late says that the user has asked for such records, so each operator takes all that it still can.
	late bool
	// revised says that a result may replace or withdraw one that was closed or shown before.
	revised bool
}

// note is what an operator leaves in its spec.
type note struct {
	traits
	judges bool // it sets aside the records that are too late for it
}

// traitsOf returns the traits of streams taken together. An operator with no note has those of its inputs.
func traitsOf(streams ...*graph.Vertex) (all traits) {
	for _, v := range streams {
		own, noted := v.Note.(note)
		for i := 0; !noted && i < len(v.Inputs); i++ {
			own.traits = own.with(traitsOf(v.Inputs[i].From))
		}
		all = all.with(own.traits)
	}
	return all
}

func (t traits) with(other traits) traits {
	return traits{behind: t.behind || other.behind, late: t.late || other.late, revised: t.revised || other.revised}
}
