package worker

import (
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/graph"
)

// rejected is what an operator with a policy sets aside in the batch that is running.
type rejected struct {
	rejects *engine.Rejects // nil if it has none
	letters *engine.Data    // nil unless they are read
}

// tolerate is called before any of the operator's share of a batch is built. skipping says that `millrace skip` covers the batch.
func (r *running) tolerate(skipping bool) {
	switch {
	case r.IsRead(graph.LettersPort):
		r.rejects = &engine.Rejects{Letter: r.Tolerance.Letter}
	case r.Tolerance.Policy != graph.Fail:
		r.rejects = &engine.Rejects{}
	case skipping && r.Tolerance.Able:
		r.rejects = &engine.Rejects{Log: func(record, reason string) {
			r.Logger.Warn("skipped a record, as `millrace skip` has asked", "operator", r.Op.Name, "record", record, "reason", reason)
		}}
	}
	r.Op.Tolerate(r.rejects)
}

// withLetters is called after that, and returns what to put out in place of the operator's results.
func (r *running) withLetters(results *engine.Data) *engine.Data {
	if r.IsRead(graph.LettersPort) {
		results, r.letters = r.rejects.Letters(r.Op, r.Env, results)
	}
	return results
}

// port returns the records at one of the operator's ports.
func (r *running) port(port int) *engine.Data {
	if port == graph.LettersPort {
		return r.letters
	}
	return r.ports[port]
}

// countRejects is called once the batch is complete.
func (r *running) countRejects() {
	if r.rejects != nil {
		r.Counters.Rejected.Add(r.rejects.Count())
		r.Op.Tolerate(nil)
		r.rejected = rejected{}
	}
}
