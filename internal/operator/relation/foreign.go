package relation

import (
	"context"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/graph"
)

// JoinForeignKey adds the join of each left row with the right row that its foreign key names.
//
// It is two vertices. The first keeps the table of partners, which has for each left key a copy of its right
// row. It finds them in the right table's partitions, where it groups the left keys by their foreign key.
// The second joins the left table and the partners on their key.
func JoinForeignKey(kind string, left, right *Table, by Grouping, joined *raw.Type, outer bool) *Table {
	s := shapeOf(left.key, right.row.value)
	plan := referring{left: left, right: right, by: by, assignment: assignmentOf(s), reference: referenceOf(by.Key, left.key)}
	spec := graph.Spec{
		Kind: kind, Inputs: graph.Reading(left.vertex, right.vertex),
		Tables: append(keeperTables(left.key, right.row.value), by.tables(left.key.Type)...),
		Sends:  []engine.Cargo{{Type: plan.reference.Type, Key: by.Key}, {Type: plan.assignment.Type, Key: left.key}},
	}
	spec.RefuseNil(by.F)
	spec.Tolerance = graph.Screening
	spec.New = func(_ context.Context, c *graph.Context) (graph.Operator, error) {
		return &partners{keeper: newKeeper(c, s, right.row.value), referring: plan}, nil
	}
	found := addTable(spec, s)
	t := Join("Join", left, found, joined, outer)
	t.filed = found.vertex
	return t
}

// referring is what a foreign-key join knows before it runs.
type referring struct {
	left, right *Table
	by          Grouping
	assignment  assignment
	reference   reference
}

// reference describes the pairs that tell a foreign key about a left key.
type reference struct {
	*raw.Type
	left, news raw.Field
}

// news is what a left key has done.
type news uint8

const (
	arrived news = iota
	movedOn      // it refers to another key now, whose partition finds its new partner
	deleted
)

func referenceOf(foreign, left *table.Key) reference {
	value := raw.TupleOf(raw.Field{Name: "Left", Type: left.Type}, raw.Field{Name: "News", Type: raw.TypeFor[news]()})
	r := reference{Type: raw.PairOf(foreign.Type, value), left: value.Field("Left"), news: value.Field("News")}
	r.left.Offset += r.Field("Value").Offset
	r.news.Offset += r.Field("Value").Offset
	return r
}

type partners struct {
	*keeper
	referring
}

// Build takes the references before the right deltas, so that only one partition speaks for a left key.
func (j *partners) Build(b *graph.Batch) (*engine.Data, error) {
	if err := j.begin(b, j.left, j.right); err != nil {
		return nil, err
	}
	left := j.left.screen(j.Context, b.Inputs[0], j.by.try)
	references := engine.PartitionByKey(j.Op, j.by.Key, engine.Rewrite(j.Op, left, j.reference.Type, j.refer), false)
	assignments := engine.Keyed{
		Op: j.Op, Key: j.by.Key, Type: j.assignment.Type, Inputs: []*engine.Data{references, b.Inputs[1]},
		Before: b.Inputs[1].Prepare,
		Take: func(p, input int, chunk raw.Slice, out *engine.Emitter) {
			referrers := j.by.open(j.Context, p, j.key.Type, nil)
			if input == 0 {
				j.takeReferences(p, referrers, j.reference.Column(chunk, 0), out)
			} else {
				j.takeRows(referrers, j.right.delta.Column(chunk, 0), out)
			}
		},
		Settle: func(int, *engine.Emitter) {},
	}.Results()
	return j.run(b, engine.PartitionByKey(j.Op, j.key, assignments, false), j.assignment.stepOf, nil), nil
}

// refer returns the function that turns a left delta into references. It makes none if the foreign key stays.
func (j *partners) refer(int) func(raw.Ref, *engine.Emitter) {
	was, is := j.by.Key.New(), j.by.Key.New()
	tell := func(out *engine.Emitter, foreign, left raw.Ref, what news) {
		pair := out.Add()
		j.by.Key.Move(pair, foreign)
		j.key.Move(j.reference.left.In(pair), left)
		*raw.At[news](j.reference.news.In(pair)) = what
	}
	return func(delta raw.Ref, out *engine.Emitter) {
		before, after := j.left.rowsOf(delta)
		if !before.IsNil() {
			j.by.Of(was, delta, before)
		}
		if !after.IsNil() {
			j.by.Of(is, delta, after)
		}
		switch {
		case before.IsNil():
			tell(out, is, delta, arrived)
		case after.IsNil():
			tell(out, was, delta, deleted)
		case !j.by.Key.Equal(was, is):
			tell(out, was, delta, movedOn)
			tell(out, is, delta, arrived)
		}
	}
}

// assign gives a left key its partner, which is nil if it has none.
func (j *partners) assign(out *engine.Emitter, left, partner raw.Ref) {
	pair := out.Add()
	j.key.Move(pair, left)
	j.row.set(pair.Add(j.assignment.rowAt), partner)
}

func (j *partners) takeReferences(p int, referrers *members, references raw.Column, out *engine.Emitter) {
	rows, detach, kept := j.row.Make(references.Len), clone.Key(j.key.Type), j.key.New()
	j.Parents[1].(reader).find(p, references, rows)
	for n := range references.Len {
		pair := references.At(n)
		left, what := j.reference.left.In(pair), *raw.At[news](j.reference.news.In(pair))
		switch {
		case what == arrived:
			j.key.Move(kept, left)
			detach.One(kept)
			referrers.add(pair, kept)
			j.assign(out, left, j.row.get(j.row.At(rows, n)))
		case !referrers.remove(pair, left):
			out.Fail(j.Op.Errorf("%w", errStranger))
			return
		case what == deleted:
			j.assign(out, left, raw.Ref{})
		}
	}
}

func (j *partners) takeRows(referrers *members, deltas raw.Column, out *engine.Emitter) {
	for n := range deltas.Len {
		_, row := j.right.rowsOf(deltas.At(n))
		referrers.each(deltas.At(n), func(left raw.Ref) { j.assign(out, left, row) })
	}
}
