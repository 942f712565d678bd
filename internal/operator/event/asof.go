package event

import (
	"context"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/watermark"
)

// JoinAsOf adds the join of each record of in with the row that its key had at the record's time. changes has
// records of a dstream.Change type, and results are of a record.Joined type.
func JoinAsOf(kind string, joined *raw.Type, in JoinInput, changes *graph.Vertex) *graph.Vertex {
	key, change := in.Keyer.key, changes.Type.Field("Value")
	ownKey := Keyer{key, func(keys raw.Column, chunk raw.Slice) {
		for i := range chunk.Len {
			key.Move(keys.At(i), change.In(changes.Type.At(chunk, i)))
		}
	}}
	recordEdge, records := in.Keyer.edge(in.From)
	changeEdge, changed := ownKey.edge(changes)
	row := change.Field("Value")
	version := raw.StructOf(raw.Field{Name: "Row", Type: row.Type}, raw.Field{Name: "Valid", Type: raw.TypeFor[bool]()})
	spec := graph.Spec{
		Kind: kind, Type: timedOf(joined), Inputs: []graph.Edge{recordEdge, changeEdge},
		Tables: []state.Spec{waitingSpec("records", in.Keyer, records), {Name: "versions", Shape: state.SeriesShape, Key: key, Value: version, Timing: "the second version"}},
		Note:   note{traits: traitsOf(in.From).with(traits{behind: true}), judges: true},
	}
	spec.Tolerance = graph.Tolerant
	if strict := strictAssign(changes); strict != nil {
		spec.Faultf("%v would drop the table's late changes, and later records would keep an old row; give it WithLateRecords", strict.Op)
	}
	plan := asOfPart{
		changed: changed, row: row, op: change.Field("Op"), valid: version.Field("Valid"), detach: clone.Value(row.Type),
		outer: in.Outer, valueAt: spec.Type.Field("Value").Offset, right: joined.Field("Right"), fresh: clone.Mutable(row.Type),
	}
	spec.New = func(ctx context.Context, c *graph.Context) (graph.Operator, error) {
		table := newFlow(c).parents[1]
		k, err := newKeyed(ctx, c, key, func(p int) partition {
			own := plan
			own.table, own.name = table, c.Op
			own.records = newWaiting(c.Tables["records"].(*state.Series).Part(p), records)
			own.versions = c.Tables["versions"].(*state.Series).Part(p)
			own.outdated = own.versions.NewAgenda(own.replacedAt)
			return &own
		})
		k.tolerance = []int64{strictTolerance(in.From), takesAll}
		// The stream does not follow the table, which may be dated far ahead.
		for _, clock := range table.clocks() {
			clock.peers = append(clock.peers, k.parents[0].clocks()...)
		}
		return k, err
	}
	return graph.Add(spec)
}

// strictAssign returns an Assign before v that sets late records aside, or nil.
func strictAssign(v *graph.Vertex) *graph.Vertex {
	if v.Kind == "Assign" {
		if traitsOf(v).late {
			return nil
		}
		return v
	}
	if _, noted := v.Note.(note); noted && v.Kind != "Union" {
		return nil // it makes records of its own
	}
	for _, edge := range v.Inputs {
		if strict := strictAssign(edge.From); strict != nil {
			return strict
		}
	}
	return nil
}

// clocks returns those that the stream's watermark follows from.
func (f *flow) clocks() (all []*clock) {
	if f.clock != nil {
		return []*clock{f.clock}
	}
	for _, parent := range f.parents {
		all = append(all, parent.clocks()...)
	}
	return all
}

// known returns the latest time for which nothing more is expected of the stream, once the running batch has been
// read. Nothing at all is expected of an idle source.
func (f *flow) known() int64 {
	mark := int64(watermark.Forever)
	for _, c := range f.clocks() {
		if !c.idle {
			mark = min(mark, c.marks.after)
		}
	}
	return complete(mark)
}

// asOfPart is one partition of an as-of join.
//
// Invariant: a key keeps its last version at or before the join's watermark, and all later ones. That holds for a
// delete too, or an older change that came late would bring the row back.
type asOfPart struct {
	name     *engine.Op
	table    *flow
	records  *waiting
	versions *state.SeriesPart
	outdated *state.Agenda // when each key's first version was replaced
	entries  []int32

	changed        keyedRecord
	row, op, valid raw.Field // the first two of a change, and the last of a version
	detach, fresh  clone.Func
	outer          bool
	valueAt        uintptr
	right          raw.Field // of a result's value
}

// The values of a dstream.ChangeOp that a history can hold.
const (
	upsertOp uint8 = iota
	deleteOp
)

func (p *asOfPart) replacedAt(i int) int64 {
	if versions := p.versions.Items(i); versions.Len() > 1 {
		return versions.At(1)
	}
	return state.Never
}

func (p *asOfPart) take(_ *graph.Moment, input int, chunk raw.Slice, out *engine.Emitter) {
	if input == 0 {
		p.records.take(chunk)
		return
	}
	p.entries = p.versions.InsertAll(p.changed.Column(chunk, 0), p.entries[:0])
	for n, i := range p.entries {
		pair := p.changed.At(chunk, n)
		change, version := p.changed.value.In(pair), p.versions.Append(int(i), p.changed.at(pair))
		p.versions.Touch(int(i))
		switch *raw.At[uint8](p.op.In(change)) {
		case upsertOp:
			p.row.Move(version, p.row.In(change))
			p.detach.One(version)
			*raw.At[bool](p.valid.In(version)) = true
		case deleteOp:
		default:
			out.Fail(p.name.Errorf("a change is neither an Upsert nor a Delete; in place of a Clear, delete each key"))
		}
	}
}

func (p *asOfPart) settle(_ *graph.Moment, m marks, out *engine.Emitter) {
	p.versions.Arrange(nil)
	known := p.table.known()
	p.records.eachDue(known, func(i int) { p.records.release(i, p.join(i, known, out)) })

	// The watermark from before the batch is one that the end of the input has not moved, and so holds in a later run.
	p.outdated.Wake(m.before)
	for i := range p.versions.Touched() {
		p.versions.Remove(i, 0, max(p.versions.Items(i).Search(m.before+1)-1, 0))
		p.outdated.Set(i, p.replacedAt(i))
	}
}

// join puts out the results of the waiting records of key i up to a time, and returns how many records those are.
func (p *asOfPart) join(i int, upTo int64, out *engine.Emitter) (done int) {
	out.About(p.records.Key(i))
	var versions state.Items
	if found := p.versions.Find(p.records.Key(i)); found >= 0 {
		versions = p.versions.Items(found)
	}
	for records := p.records.Items(i); done < records.Len() && records.At(done) <= upTo; done++ {
		last := versions.Search(records.At(done)+1) - 1
		matched := last >= 0 && *raw.At[bool](p.valid.In(versions.Value(last)))
		if !matched && !p.outer {
			continue
		}
		result := add(out, records.At(done), p.valueAt)
		p.records.pair.value.Move(result, records.Value(done))
		if matched {
			p.right.Move(p.right.In(result), versions.Value(last)) // a version has the layout of an optional row
			p.fresh.One(p.right.In(result))
		}
	}
	return done
}
