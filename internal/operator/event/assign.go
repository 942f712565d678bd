package event

import (
	"context"
	"errors"
	"time"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/watermark"
)

// Watermarking is the settings of an Assign.
type Watermarking struct {
	Lateness, Idle, Ahead time.Duration
	AheadSet, Drift       bool
	PassLate, OpenEnd     bool
}

// The ports of the records that Assign sets aside.
const (
	LatePort = iota + 1
	RejectedPort
)

// Assign adds the operator that gives records their time with loop, and keeps the watermark.
func Assign(in *graph.Vertex, loop engine.Loop, s Watermarking) *graph.Vertex {
	spec := graph.Spec{
		Kind: "Assign", Type: loop.Type, Inputs: graph.Reading(in), Traces: true,
		Tolerance: graph.Tolerant,
		Tables:    []state.Spec{state.NotesSpec("watermark", raw.TypeFor[watermark.Progress]())},
		Note:      note{traits: traits{behind: s.PassLate, late: s.PassLate}},
	}
	if s.OpenEnd && !in.Terms().Durable {
		spec.Faultf("WithOpenEnd leaves the last windows to a later run, so they would be lost; give the job WithCheckpoint")
	}
	spec.Check = func(isRead func(int) bool) error {
		if s.PassLate && isRead(LatePort) {
			return errors.New("with WithLateRecords it sets no late record aside, as each operator judges them; read those with eventtime.Late")
		}
		return nil
	}
	spec.Timebound = true
	policy := watermark.Policy{
		Lateness: length(&spec, "WithLateness", s.Lateness, 0),
		Drift:    s.Drift,
		Leap:     length(&spec, "WithMaxAhead", s.Ahead, time.Millisecond),
		Idle:     graph.Time(length(&spec, "WithIdleTimeout", s.Idle, time.Millisecond) / int64(time.Millisecond)),
	}
	spec.New = func(_ context.Context, c *graph.Context) (graph.Operator, error) {
		own := newClock(c, policy, c.Terms().WallClock || s.AheadSet)
		own.endless = s.OpenEnd
		return &assigner{flow: &flow{Context: c, clock: own}, loop: loop, value: loop.Type.Field("Value"), passLate: s.PassLate}, nil
	}
	return graph.Add(spec)
}

type assigner struct {
	*flow
	loop     engine.Loop
	value    raw.Field
	passLate bool
}

func (a *assigner) Build(b *graph.Batch) (*engine.Data, error) {
	in, timed := b.Inputs[0], a.loop.Apply(a.Op, b.Inputs[0])
	late, rejected := engine.NewAside(in.Type, in), engine.NewAside(in.Type, in)
	a.clock.begin(b, in.Homes())
	accepted := engine.Narrow(in, a.Type, func(t *engine.Task, p int, emit engine.Emit) error {
		t.Origin = engine.Origin{} // not every source sets it
		return timed.Scan(t, p, func(chunk raw.Slice) error {
			chunk = a.sift(t, p, chunk, late, rejected)
			if !t.Retracing() {
				a.clock.observe(p, t.Origin, a.Type.Column(chunk, 0))
			}
			if chunk.Len == 0 {
				return nil
			}
			return emit(chunk)
		})
	})
	accepted = engine.Retraceable(accepted, in.IsRetraceable())
	// Its scan must happen exactly once. If it has several readers, the worker caches it.
	if !a.pulled || a.IsRead(LatePort) || a.IsRead(RejectedPort) {
		accepted = engine.Cache(a.Op, accepted)
	}
	if !a.pulled {
		b.Always(accepted.Prepare)
		b.Always(a.clock.advance)
	}
	b.Asides = append(b.Asides, late.Data(accepted.Prepare), rejected.Data(accepted.Prepare))
	return accepted, nil
}

// sift takes the records that are late or rejected out of a chunk of partition p, which is the loop's own.
func (a *assigner) sift(t *engine.Task, p int, chunk raw.Slice, late, rejected *engine.Aside) raw.Slice {
	from, to, seen := a.clock.marks.before, a.clock.ceiling, &a.clock.seen[p]
	if a.passLate {
		from = watermark.Never
	}
	if t.Retracing() {
		seen = &sighting{}
	}
	records, kept := a.Type.Column(chunk, 0), 0
	setAside := func(port int, to *engine.Aside, r raw.Ref) {
		if a.IsRead(port) && !t.Retracing() {
			a.value.Move(to.Add(t, p, raw.Ref{}), a.value.In(r))
		}
	}
	var removed []int
	for i := range records.Len {
		r := records.At(i)
		switch at := *raw.At[int64](r); {
		case at == watermark.Never || at > to:
			seen.rejected++
			setAside(RejectedPort, rejected, r)
		case at < from:
			seen.late++
			setAside(LatePort, late, r)
		default:
			if kept != i {
				a.Type.Move(records.At(kept), r)
			}
			kept++
			continue
		}
		removed = append(removed, i)
	}
	if removed != nil {
		t.SetTrace(a.Type, chunk, t.Trace().Without(a.Type, chunk, removed))
	}
	chunk.Len = kept
	return chunk
}

// Outlook asks for one more batch after a batch-time window, where the job's last may not be one of this stream's.
func (a *assigner) Outlook(after graph.Moment) graph.Outlook {
	if next := after.Next(after.Tick, a.Step); after.Final && next-after.Tick < a.Step {
		return graph.Outlook{Due: next, Unreported: next}
	}
	return graph.Outlook{}
}
