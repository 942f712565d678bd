package engine

import (
	"context"
	"math"

	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
)

// Keyed is one batch of an operator with state by key. Each partition takes in its records, input by
// input, and then settles: it does what time has made due.
type Keyed struct {
	Op     *Op
	Key    *table.Key
	Type   *raw.Type // of its results
	Inputs []*Data   // partitioned by key

	// Before and Between, if set, are called on every node before the records and after them.
	Before, Between func(context.Context) error
	Take            func(p, input int, chunk raw.Slice, out *Emitter)
	Settle          func(p int, out *Emitter)
	// Streamed says that the results are scanned exactly once, so those of settling need not be stored.
	Streamed bool
	// Holding says that Settle calls the user's functions for records that have waited. See [Emitter.SetAside].
	Holding bool
	// Grouped says that each record of the input stands for several, so Take sets those aside by itself.
	Grouped bool

	rejects []*RejectStage // for each input
}

// Results returns the operator's results. Preparing them changes its state, as does scanning streamed ones.
func (k Keyed) Results() *Data {
	env, order := k.Inputs[0].env, &ranking{inputs: k.Inputs, steps: 1}
	for _, in := range k.Inputs {
		order.steps += in.steps()
	}
	homes := env.Spread(env.Parts())
	var held []*RejectStage // for each input
	k.rejects = make([]*RejectStage, len(k.Inputs))
	for input, in := range k.Inputs {
		if !k.Grouped {
			k.rejects[input] = k.Op.Rejecting(in)
		}
		if k.Holding && k.Op.Tolerating() {
			held = append(held, k.Op.RejectingByKey(in, k.Key))
		}
	}
	settle := func(p int, out *Emitter) error {
		return out.settle(order, k.Key, func(out *Emitter) {
			for _, stage := range held {
				out.held = append(out.held, out.Rejecter(stage, p))
			}
			k.Settle(p, out)
		})
	}
	stored := Stage(env, k.Type, homes, func(ctx context.Context, parts []Buffer) error {
		if err := k.take(ctx, order.begin() && len(homes) > 1, parts); err != nil || k.Streamed {
			return err
		}
		return env.Each(ctx, k.Op, homes, func(t *Task, p int) error {
			parts[p].from(Origin{})
			return settle(p, &Emitter{buffer: &parts[p], task: t, op: k.Op, ranked: order.on && len(homes) > 1})
		})
	})
	out := stored
	if k.Streamed {
		out = Narrow(stored, k.Type, func(t *Task, p int, emit Emit) error {
			if err := stored.scan(t, p, emit); err != nil {
				return err
			}
			t.Origin = Origin{}
			results := NewEmitter(t, k.Op, k.Type, emit)
			results.ranked = order.on && len(homes) > 1
			return settle(p, results)
		})
	}
	out.markKeyed(order).keyed = false // its results need not be pairs
	return out
}

func (k Keyed) take(ctx context.Context, ranked bool, parts []Buffer) error {
	if k.Before != nil {
		if err := k.Before(ctx); err != nil {
			return err
		}
	}
	steps := 0
	for input, in := range k.Inputs {
		in, fetch := k.fetching(in)
		err := in.Each(ctx, k.Op, func(t *Task, p int) error {
			if err := fetch(t, p); err != nil {
				return err
			}
			out := &Emitter{buffer: &parts[p], task: t, op: k.Op}
			reject := k.rejects[input].Begin(t, p)
			return in.scan(t, p, func(chunk raw.Slice) error {
				t.Enter(k.Op)
				parts[p].from(t.Origin)
				k.takeChunk(p, input, chunk, out, reject)
				if ranked {
					parts[p].stamp(rank{Step: steps + t.rank.Step, Major: t.rank.Major, Minor: t.rank.Minor})
				}
				return out.err
			})
		})
		if err != nil {
			return err
		}
		steps += in.steps()
	}
	if k.Between == nil {
		return nil
	}
	return k.Between(ctx)
}

// Emitter takes an operator's results one by one. It keeps the first error, and then drops them.
type Emitter struct {
	buffer *Buffer
	task   *Task
	op     *Op
	emit   Emit // nil if the results stay in the buffer
	err    error
	ranked bool

	// These say whom to blame for a panic.
	record int      // see On; -1 for none
	about  raw.Ref  // see About
	held   []Reject // by input; see SetAside

	// These are set while the results of settling are gathered to be sorted.
	key  *table.Key
	rank rank
}

// NewEmitter returns an emitter that hands its results on in chunks.
func NewEmitter(t *Task, op *Op, typ *raw.Type, emit Emit) *Emitter {
	return &Emitter{buffer: &Buffer{typ: typ}, task: t, op: op, emit: emit}
}

// Add returns the place of one more result, which is zero.
func (e *Emitter) Add() raw.Ref {
	b := e.buffer
	if e.emit == nil {
		if b.tail.Len == b.tail.Cap {
			e.dropIfCancelled()
		}
		if e.key != nil {
			b.ranks = append(b.ranks, e.rank)
		}
		return b.Add()
	}
	if b.tail.Len == ChunkSize {
		_ = e.Flush() // the last one returns it
	}
	return b.typ.Push(&b.tail)
}

// dropIfCancelled lets go of the stored results of a task that has failed, since one chunk can make any number.
func (e *Emitter) dropIfCancelled() {
	e.task.Enter(e.op)
	if e.task.Context.Err() != nil {
		e.Fail(context.Cause(e.task.Context))
		*e.buffer = Buffer{typ: e.buffer.typ}
	}
}

// About says, while settling, that the results which follow are about a key.
func (e *Emitter) About(key raw.Ref) {
	e.about = key
	if e.key != nil {
		e.rank.Major, e.rank.Minor = math.MinInt64, e.key.Stable(key)
	}
}

// AddAt is Add for a result with an event time, by which the results of different keys are ordered.
func (e *Emitter) AddAt(at int64) raw.Ref {
	e.rank.Major = max(e.rank.Major, at)
	return e.Add()
}

// Fail ends the task with err.
func (e *Emitter) Fail(err error) {
	if e.err == nil {
		e.err = err
	}
}

// Flush hands on the results so far, and returns the first error.
func (e *Emitter) Flush() error {
	if b := e.buffer; e.emit != nil && b.tail.Len > 0 {
		if e.err == nil {
			e.err = EmitAll(e.task, b.typ, b.tail, e.emit)
			e.task.Enter(e.op)
		}
		b.typ.Clear(b.tail)
		b.tail = b.tail.Emptied()
	}
	return e.err
}

// settle puts out the results of f, which no record has caused. If order is asked for, they are sorted.
func (e *Emitter) settle(order *ranking, key *table.Key, f func(*Emitter)) error {
	e.task.Enter(e.op)
	if !order.on {
		e.blameKey(key, f)
		return e.Flush()
	}
	unsorted := &Emitter{buffer: &Buffer{typ: e.buffer.typ}, task: e.task, op: e.op, key: key, rank: rank{Step: order.steps - 1}}
	unsorted.blameKey(key, f)
	if unsorted.err != nil {
		return unsorted.err
	}
	sorted := sortByRank(unsorted.buffer)
	if !e.ranked {
		sorted.ranks = nil
	}
	if e.emit != nil {
		return sorted.Scan(e.task, e.emit)
	}
	e.buffer.absorb(sorted)
	return nil
}
