package relation

import (
	"context"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/graph"
)

// pairing builds the values of a record.Joined type whose right side is a table's row.
type pairing struct {
	left, right raw.Field
	row         optional
	outer       bool // the right side is optional
}

func pairingOf(joined *raw.Type, row optional, outer bool) pairing {
	return pairing{left: joined.Field("Left"), right: joined.Field("Right"), row: row, outer: outer}
}

// pairs reports whether there is a result for a left value, which may be nil, and an optional row.
func (p *pairing) pairs(left, row raw.Ref) bool {
	return !left.IsNil() && (p.outer || *p.row.valid(row))
}

// build makes that result in the space at to, and returns it, or nil if there is none.
func (p *pairing) build(to, left, row raw.Ref) raw.Ref {
	if !p.pairs(left, row) {
		return raw.Ref{}
	}
	p.left.Move(to, left)
	p.right.Move(p.right.In(to), row) // an optional begins with its value
	return to
}

// Join adds the join of two tables on their key, with rows of a record.Joined type. It stores nothing.
func Join(kind string, left, right *Table, joined *raw.Type, outer bool) *Table {
	s, spec := shapeOf(left.key, joined), graph.Spec{Kind: kind, Inputs: graph.Reading(left.vertex, right.vertex)}
	spec.Tolerance = graph.Skipping
	spec.New = func(_ context.Context, c *graph.Context) (graph.Operator, error) {
		return &joiner{
			Context: c, shape: s, pairing: pairingOf(joined, right.row, outer),
			sides: [2]shape{left.shape, right.shape}, tables: [2]reader{c.Parents[0].(reader), c.Parents[1].(reader)},
		}, nil
	}
	return addTable(spec, s)
}

type joiner struct {
	*graph.Context
	shape
	pairing pairing
	sides   [2]shape
	tables  [2]reader
}

func (j *joiner) keys(p int) raw.Slice { return j.tables[0].keys(p) }
func (j *joiner) born() graph.Time     { return max(j.tables[0].born(), j.tables[1].born()) }

// current returns the optional rows that keys have on one side.
func (j *joiner) current(side, p int, keys raw.Column) raw.Column {
	rows := j.sides[side].row.Make(keys.Len)
	j.tables[side].find(p, keys, rows)
	return j.sides[side].row.Column(rows, 0)
}

func (j *joiner) find(p int, keys raw.Column, rows raw.Slice) {
	j.complete(p, keys, j.current(0, p, keys), rows)
}

func (j *joiner) pages(p int) func() (raw.Slice, raw.Slice, bool) {
	next := j.tables[0].pages(p)
	return func() (raw.Slice, raw.Slice, bool) {
		keys, left, more := next()
		rows := j.row.Make(keys.Len)
		j.complete(p, j.key.Column(keys, 0), j.sides[0].row.Column(left, 0), rows)
		return keys, rows, more
	}
}

// complete fills in the rows of keys, given their optional left rows.
func (j *joiner) complete(p int, keys, left raw.Column, rows raw.Slice) {
	right := j.current(1, p, keys)
	for i := range keys.Len {
		row := j.row.At(rows, i)
		*j.row.valid(row) = !j.pairing.build(row, j.sides[0].row.get(left.At(i)), right.At(i)).IsNil()
	}
}

func (j *joiner) Build(b *graph.Batch) (*engine.Data, error) {
	changed := make([][2]raw.Slice, j.Env.Parts())
	deltas := engine.Keyed{
		Op: j.Op, Key: j.key, Type: j.delta, Inputs: b.Inputs,
		Take: func(p, side int, chunk raw.Slice, _ *engine.Emitter) {
			changed[p][side] = j.sides[side].delta.Append(changed[p][side], chunk)
		},
		Settle: func(p int, out *engine.Emitter) {
			j.settle(p, j.sides[0].delta.Column(changed[p][0], 0), j.sides[1].delta.Column(changed[p][1], 0), out)
		},
	}.Results()
	b.Always(deltas.Prepare)
	return deltas, nil
}

// settle joins the deltas of both sides with each other, or else with the other side's unchanged row.
func (j *joiner) settle(p int, lefts, rights raw.Column, out *engine.Emitter) {
	left, right := &j.sides[0], &j.sides[1]
	first, second := j.row.New(), j.row.New()
	index := table.NewMap(j.key, raw.TypeFor[struct{}]())
	index.InsertAll(rights, nil)
	alsoLeft, partners := make([]bool, rights.Len), j.current(1, p, lefts)
	for n, i := range index.FindAll(lefts, nil) {
		before, after := left.rowsOf(lefts.At(n))
		oldPartner := partners.At(n)
		if i >= 0 {
			oldPartner, alsoLeft[i] = right.old.In(rights.At(int(i))), true
		}
		j.emit(out, lefts.At(n), j.pairing.build(first, before, oldPartner), j.pairing.build(second, after, partners.At(n)))
	}
	partners = j.current(0, p, rights)
	for n, done := range alsoLeft {
		if !done {
			delta, partner := rights.At(n), left.row.get(partners.At(n))
			j.emit(out, delta, j.pairing.build(first, partner, right.old.In(delta)), j.pairing.build(second, partner, right.new.In(delta)))
		}
	}
}
