package relation

import (
	"context"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
)

// Map adds the table of what convert makes of each row, which is no row if it returns false. It stores nothing.
func (t *Table) Map(kind string, row *raw.Type, convert func(to, key, row raw.Ref) bool, f any) *Table {
	s, spec := shapeOf(t.key, row), graph.Spec{Kind: kind, Inputs: graph.Reading(t.vertex)}
	spec.RefuseNil(f)
	spec.Tolerance = graph.Skipping
	spec.New = func(_ context.Context, c *graph.Context) (graph.Operator, error) {
		return &mapped{Context: c, reader: c.Parents[0].(reader), from: t.shape, to: s, convert: convert}, nil
	}
	return addTable(spec, s)
}

type mapped struct {
	*graph.Context
	reader
	from, to shape
	convert  func(to, key, row raw.Ref) bool
}

// apply converts a row, which may be nil, in the space at to. It returns the result, or nil.
//
// Under a policy, a row that the function panics on has no result, and reject is told of it unless it is nil.
// A row is converted again whenever it is read, so a `millrace skip`, which ends, is no such policy.
func (m *mapped) apply(to, key, row raw.Ref, reject func(reason string)) raw.Ref {
	if m.Tolerance.Policy != graph.Fail {
		defer func() {
			value := recover()
			if value != nil && reject != nil {
				reject(engine.PanicReason(value))
			}
		}()
	}
	if row.IsNil() || !m.convert(to, key, row) {
		return raw.Ref{}
	}
	return to
}

func (m *mapped) Build(b *graph.Batch) (*engine.Data, error) { return m.deltasOf(b.Inputs[0]), nil }

// screen returns t's deltas as if the rows on which try panics did not exist, if the operator has a policy. Such
// a row is left out when it comes and again when it goes, so the operator never has to take it back.
func (t *Table) screen(c *graph.Context, deltas *engine.Data, try func(key, row raw.Ref)) *engine.Data {
	if c.Tolerance.Policy == graph.Fail {
		return deltas
	}
	m := mapped{Context: c, from: t.shape, to: t.shape, convert: func(to, key, row raw.Ref) bool {
		try(key, row)
		t.row.value.Move(to, row)
		return true
	}}
	return m.deltasOf(deltas)
}

func (m *mapped) deltasOf(in *engine.Data) *engine.Data {
	rejects := m.Op.Rejecting(in)
	return engine.Rewrite(m.Op, in, m.to.delta, func(p int) func(raw.Ref, *engine.Emitter) {
		first, second := m.to.row.New(), m.to.row.New()
		var reject engine.Reject
		return func(delta raw.Ref, out *engine.Emitter) {
			before, after := m.from.rowsOf(delta)
			setAside := func(reason string) {
				if reject == nil {
					reject = out.Rejecter(rejects, p)
				}
				reject.SetAside(delta, reason)
			}
			m.to.emit(out, delta, m.apply(first, delta, before, nil), m.apply(second, delta, after, setAside))
		}
	})
}

func (m *mapped) find(p int, keys raw.Column, rows raw.Slice) {
	found := m.from.row.Make(keys.Len)
	m.reader.find(p, keys, found)
	m.applyAll(keys, found, rows)
}

func (m *mapped) pages(p int) func() (raw.Slice, raw.Slice, bool) {
	next := m.reader.pages(p)
	return func() (raw.Slice, raw.Slice, bool) {
		keys, found, more := next()
		rows := m.to.row.Make(keys.Len)
		m.applyAll(m.to.key.Column(keys, 0), found, rows)
		return keys, rows, more
	}
}

// applyAll converts the optional rows in from into those in to.
func (m *mapped) applyAll(keys raw.Column, from, to raw.Slice) {
	space := m.to.row.New()
	for i := range keys.Len {
		m.to.row.set(m.to.row.At(to, i), m.apply(space, keys.At(i), m.from.row.get(m.from.row.At(from, i)), nil))
	}
}
