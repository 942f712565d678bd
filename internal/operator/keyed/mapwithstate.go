package keyed

import (
	"context"
	"fmt"
	"time"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/operator/collection"
)

// Call is the first field of a dstream.State. The state itself is the field named value.
type Call struct {
	Exists, Changed, TimingOut bool
	Time                       time.Time
	Scope                      *collection.Scope // nil without collections
}

// Mapper is the user's function for a MapWithState, and its settings.
type Mapper struct {
	Key    *table.Key
	State  *raw.Type // of a dstream.State
	Result *raw.Type
	// Apply calls the function F with a key, a value and a dstream.State. It returns where in out it has
	// put the result, or nil.
	Apply          func(key, value, current raw.Ref, out *engine.Emitter) raw.Ref
	F              any
	Timeout, Sweep *time.Duration // nil for the default
	Collections    []*collection.Spec
}

// Add adds the operator.
func (m Mapper) Add(in *graph.Vertex) (*graph.Vertex, *Handle) {
	h, spec := declare(in, "MapWithState", m.Key, m.State.Field("value").Type, m.F)
	timeout, sweep := graph.Time(0), in.Slide
	if m.Sweep != nil {
		sweep = spec.Multiple("sweep interval", *m.Sweep, in.Slide, "slide")
	}
	if m.Timeout != nil {
		timeout = graph.Time(m.Timeout.Milliseconds())
		if timeout <= 0 {
			spec.Faultf("a timeout of %v; use 1ms or more", *m.Timeout)
		}
	}
	spec.Type, spec.Tolerance.Able = m.Result, true
	spec.Inputs[0].OneToOne = true
	spec.Tables[0].Timing = fmt.Sprint("timeout ", timeout)
	collections := collection.Declare(&spec, m.Key, m.Collections)
	spec.New = func(ctx context.Context, c *graph.Context) (graph.Operator, error) {
		k, err := newKeeper(ctx, c, h, timeout)
		op := &mapper{keeper: k, user: m, sweep: sweep, pair: in.Type, incoming: in.Type.Field("Value"), held: m.State.Field("value")}
		if clone.Mutable(h.value) != nil {
			op.copyResult = clone.Mutable(m.Result)
		}
		if err != nil {
			return nil, err
		}
		return op, c.EachPart(ctx, func(p int) { k.parts[p].scope = collections.Open(c, p) })
	}
	h.vertex = graph.Add(spec)
	return h.vertex, h
}

type mapper struct {
	*keeper
	user           Mapper
	sweep          graph.Time
	pair           *raw.Type
	incoming, held raw.Field  // the value in a pair, and the state in a dstream.State
	copyResult     clone.Func // set if a result could share memory with the state
}

// visit is one partition's work on one batch.
type visit struct {
	*mapper
	own     *part
	now     graph.Time
	current raw.Ref // a dstream.State
	call    *Call
	entries []int32
}

func (m *mapper) Build(b *graph.Batch) (*engine.Data, error) {
	visits := make([]visit, len(m.parts))
	at := func(p int) *visit {
		if v := &visits[p]; v.mapper == nil {
			current := m.user.State.New()
			*v = visit{mapper: m, own: m.parts[p], now: b.Listened, current: current, call: raw.At[Call](current)}
			v.call.Time, v.call.Scope = b.At(), v.own.scope
			v.own.scope.Begin(&b.Moment)
		}
		return &visits[p]
	}
	// A key's next record may be in the backlog.
	sweeps := b.On(m.sweep) && !b.Backlog
	return m.run(b, engine.Keyed{
		Type: m.user.Result, Inputs: b.Inputs, Holding: true,
		Take: func(p, _ int, chunk raw.Slice, out *engine.Emitter) { at(p).take(chunk, out) },
		Settle: func(p int, out *engine.Emitter) {
			m.parts[p].scope.Begin(&b.Moment)
			if sweeps && m.parts[p].timeouts != nil {
				at(p).expire(out)
			}
			m.parts[p].settle()
		},
	}), nil
}

func (v *visit) apply(key, value raw.Ref, out *engine.Emitter) {
	v.call.Scope.TurnTo(key)
	if result := v.user.Apply(key, value, v.current, out); !result.IsNil() {
		v.copyResult.One(result)
	}
}

func (v *visit) take(chunk raw.Slice, out *engine.Emitter) {
	own, call, current := v.own, v.call, v.held.In(v.current)
	v.entries = own.FindAll(v.pair.Column(chunk, 0), v.entries[:0])
	// The function can change a mutable state without calling Update, and any record renews a timeout.
	alwaysSaves := own.fresh != nil || own.timeouts != nil
	anyAdded, anyRemoved := false, false
	for n, entry := range v.entries {
		pair, i := v.pair.At(chunk, n), int(entry)
		if anyRemoved || anyAdded && i < 0 {
			i = own.Find(pair)
		}
		call.Exists, call.Changed = i >= 0, false
		if i >= 0 {
			v.held.Move(current, own.Value(i))
		} else {
			v.held.Zero(current)
		}
		if i >= 0 && own.fresh != nil && v.Op.Tolerating() {
			own.edit(i, false, v.now) // the function may change it in place, and then panic
		}
		out.On(n)
		v.apply(pair, v.incoming.In(pair), out)
		switch {
		case !call.Exists && i >= 0:
			own.remove(i)
			anyRemoved = true
		case call.Exists && (call.Changed || alwaysSaves):
			added := i < 0
			if added {
				i, _ = own.Insert(pair)
				anyAdded = true
			}
			v.held.Move(own.edit(i, added, v.now), current)
		}
	}
}

func (v *visit) expire(out *engine.Emitter) {
	own, none := v.own, v.incoming.New()
	for i := range own.timeouts.Due(int64(v.now)) {
		if overdue := own.overdue(i); overdue > int64(v.now) {
			own.timeouts.Set(i, overdue)
			continue
		}
		*v.call = Call{Exists: true, TimingOut: true, Time: v.call.Time, Scope: own.scope}
		v.held.Move(v.held.In(v.current), own.Value(i))
		out.About(own.Key(i))
		v.timeOut(own.Key(i), none, out)
		own.remove(i)
	}
}

// timeOut makes the last call for a key. Under a policy, a panic gives a dead letter with the key and no value.
func (v *visit) timeOut(key, none raw.Ref, out *engine.Emitter) {
	if !v.Op.Tolerating() {
		v.apply(key, none, out)
		return
	}
	reason, panicked := out.Try(func() { v.apply(key, none, out) })
	if panicked {
		pair := v.pair.New()
		v.key.Move(pair, key)
		out.SetAside(0, pair, "timeout of key "+engine.Quote(v.key.Any(key)), reason)
	}
}

// Outlook asks a slow job for the next tick that sweeps, unless all do. A tick that has no input proves
// no silence, so catching up needs none.
func (m *mapper) Outlook(after graph.Moment) (all graph.Outlook) {
	if after.CatchingUp || after.Backlog || graph.Duration(m.sweep) == m.Terms().Interval {
		return all
	}
	for _, own := range m.parts {
		if own != nil && own.timeouts != nil && own.Len() > 0 {
			wait := max(graph.Time(own.timeouts.Next())-after.Listened-1, 0)
			all = all.Merge(graph.Outlook{Wanted: after.Next(after.Tick+wait, m.sweep)})
		}
	}
	return all
}
