package event

import (
	"context"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/watermark"
)

// addCounted completes the spec of windows of so many records. Those are counted in order of time, so
// they wait for the watermark, and are not combined before the shuffle.
func (a *aggregation) addCounted(spec *graph.Spec, in *graph.Vertex) {
	edge, pair := a.edge(in)
	spec.Inputs = []graph.Edge{edge}
	spec.Tables = append(spec.Tables, waitingSpec("waiting records", a.Keyer, pair))
	spec.New = func(ctx context.Context, c *graph.Context) (graph.Operator, error) {
		k, err := newKeyed(ctx, c, a.key, func(p int) partition {
			own := &countPart{
				folder: a.newFolder(), op: c.Op, records: a.pane.Field("Records"),
				timed: in.Type, inTimed: in.Type.Field("Value"), record: in.Type.Make(1),
				waiting: newWaiting(c.Tables["waiting records"].(*state.Series).Part(p), pair),
				held:    c.Tables["panes"].(*state.Series).Part(p),
			}
			own.unfinished = own.held.NewAgenda(own.endOfInput)
			return own
		})
		k.holds = true
		k.wantClosed()
		return k, err
	}
}

// countPart holds the count windows of one partition's keys. A pane is the accumulator of one slide's
// records, and a key has those of its latest window.
type countPart struct {
	*folder
	op      *engine.Op
	records raw.Field // of a pane: how many it holds
	timed   *raw.Type
	inTimed raw.Field // the record
	record  raw.Slice // scratch space: one Timed

	waiting    *waiting
	held       *state.SeriesPart
	unfinished *state.Agenda // the keys with records that no result has held yet
}

func (c *countPart) count(pane raw.Ref) *int64 { return raw.At[int64](c.records.In(pane)) }

// isOpen reports whether the last of panes takes more records.
func (c *countPart) isOpen(panes state.Items) bool {
	return panes.Len() > 0 && *c.count(panes.Value(panes.Len() - 1)) < c.slide
}

// endOfInput returns the time of key i on the agenda, which only the end of the input reaches.
func (c *countPart) endOfInput(i int) int64 {
	if c.isOpen(c.held.Items(i)) {
		return watermark.Forever - 1
	}
	return state.Never
}

func (c *countPart) take(_ *graph.Moment, _ int, chunk raw.Slice, _ *engine.Emitter) {
	c.waiting.take(chunk)
}

func (c *countPart) settle(_ *graph.Moment, m marks, out *engine.Emitter) {
	upTo := complete(m.after)
	c.waiting.eachDue(upTo, func(i int) {
		key, _ := c.held.Insert(c.waiting.Key(i))
		c.held.Touch(key)
	})
	c.unfinished.Wake(m.after)
	for i := range c.held.Touched() {
		out.About(c.held.Key(i))
		if w := c.waiting.Find(c.held.Key(i)); w >= 0 {
			records, done := c.waiting.Items(w), 0
			for ; done < records.Len() && records.At(done) <= upTo; done++ {
				c.addRecord(i, records.At(done), records.Value(done), out)
			}
			c.waiting.release(w, done)
		}
		if m.after == watermark.Forever && c.isOpen(c.held.Items(i)) {
			c.notBefore = max(m.before, m.latest) // its last record may be long behind the watermark
			c.finish(i, out)
			c.notBefore = watermark.Never
		}
		c.unfinished.Set(i, c.endOfInput(i))
		c.held.Expire(i, 0)
	}
	c.timed.Clear(c.record)
}

func (c *countPart) addRecord(i int, at int64, record raw.Ref, out *engine.Emitter) {
	c.inTimed.Move(c.inTimed.In(c.record.Data), record)
	if c.op.Tolerating() {
		reason, panicked := out.Try(func() { c.tryEach(c.record) })
		if panicked {
			c.waiting.pair.setAside(out, 0, c.held.Key(i), record, "", reason)
			return
		}
	}
	panes := c.held.Items(i)
	if panes.Len() > 0 { // a late record counts as if it had the time of the last one
		at = max(at, endOf(panes, panes.Len()-1)-1)
	}
	if !c.isOpen(panes) {
		c.held.Add(i, at)
	}
	pane := c.held.Edit(i, c.held.Items(i).Len()-1)
	c.addOne(pane.Add(c.accAt), c.record)
	*raw.At[int64](pane) = at + 1
	*c.count(pane)++
	if *c.count(pane) == c.slide {
		c.finish(i, out)
	}
}

// finish puts out the window that ends with the last pane of key i.
func (c *countPart) finish(i int, out *engine.Emitter) {
	panes := c.held.Items(i)
	last := panes.Len() - 1
	*c.count(c.held.Edit(i, last)) = c.slide
	c.sumEach(panes)
	c.emit(out, c.held.Key(i), panes.At(0), endOf(panes, last), c.sum, true)
	if int64(panes.Len()) == c.size/c.slide {
		c.held.Remove(i, 0, 1)
	}
}
