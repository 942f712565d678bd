package event

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/operator/collection"
	"github.com/millrace/millrace/internal/state"
)

// Processor is the user's functions for a Process, and its settings.
type Processor struct {
	Kind          string
	Inputs        []ProcessInput // one or two, with keys of one type
	Entry, Result *raw.Type
	OnTimer       func(c *Call, name string, at time.Time) // may be nil
	Expiry        *time.Duration                           // nil for none
	Ordered       bool                                     // records wait for the watermark
	Sides         []*Side
	Collections   []*collection.Spec

	deduplicates bool // the functions are ours
}

// ProcessInput is one of the streams that a Process reads.
type ProcessInput struct {
	From     *graph.Vertex
	Keyer    Keyer
	OnRecord func(c *Call, record raw.Ref)
}

// maxStalls is how many of a key's timers may fire in a row without moving on in time.
const maxStalls = 100_000

var (
	errNoTimerFunction = errors.New("a timer is due, but Process was given no function for timers")
	errStalled         = errors.New("a key's timers keep setting each other for no later time, so they would never end; set them later")
	waitingTables      = []string{"waiting records", "waiting right records"}
)

// Add adds the operator.
func (u Processor) Add() *graph.Vertex {
	key := u.Inputs[0].Keyer.key
	spec := graph.Spec{Kind: u.Kind, Type: timedOf(u.Result), Tables: []state.Spec{{Name: "state", Key: key, Value: u.Entry}}}
	shared := processing{user: u, outputs: newOutputs(&spec, u.Result, u.Sides), notesAt: u.Entry.Field("entryNotes").Offset}
	shared.collections = collection.Declare(&spec, key, u.Collections)
	input := traits{behind: len(u.Inputs) > 1}
	for n, in := range u.Inputs {
		edge, pair := in.Keyer.edge(in.From)
		spec.Inputs, shared.pairs, input = append(spec.Inputs, edge), append(shared.pairs, pair), input.with(traitsOf(in.From))
		if u.Ordered {
			spec.Tables = append(spec.Tables, waitingSpec(waitingTables[n], in.Keyer, pair))
		}
	}
	if input.behind {
		spec.Tables = append(spec.Tables, passedSpec())
	}
	if u.deduplicates {
		spec.Note = note{traits: traits{behind: input.behind, revised: input.revised}, judges: true}
		shared.expiry = length(&spec, "the horizon", *u.Expiry, time.Millisecond)
	} else {
		spec.Note = note{traits: traits{behind: true, late: input.late}} // its function may emit at any time
		if u.Expiry != nil {
			shared.expiry = length(&spec, "WithExpiry", *u.Expiry, time.Millisecond)
		}
	}
	spec.Tolerance = graph.Tolerant
	spec.Timebound = u.deduplicates
	spec.New, spec.Tables[0].Timing = shared.newOperator, fmt.Sprint("expiry ", shared.expiry)
	v := graph.Add(spec)
	shared.outputs.addSides(v)
	return v
}

// processing is what the partitions of a Process share.
type processing struct {
	user        Processor
	outputs     *outputs
	expiry      int64 // 0 for none
	pairs       []keyedRecord
	notesAt     uintptr
	collections collection.Set
}

func (s processing) newOperator(ctx context.Context, c *graph.Context) (_ graph.Operator, err error) {
	op, u := &process{outputs: s.outputs}, s.user
	op.keyed, err = newKeyed(ctx, c, u.Inputs[0].Keyer.key, func(p int) partition { return s.newPart(op, c, p) })
	op.results, op.stores, op.seesUpdates = s.outputs.results, len(u.Sides) > 0, !u.deduplicates
	op.holds = !u.deduplicates
	if u.deduplicates {
		op.tolerance = []int64{strictTolerance(u.Inputs[0].From)}
	}
	if len(u.Inputs) > 1 {
		op.tie()
	}
	return op, err
}

func (s processing) newPart(owner *process, c *graph.Context, p int) *processPart {
	held := s.user.Entry.Field("State").Type
	own := &processPart{
		processing: s, owner: owner, detach: clone.Value(held), keys: c.Tables["state"].(*state.Keyed).Part(p),
		call: Call{op: c.Op, stateType: held, outputs: s.outputs, fresh: clone.Mutable(s.user.Result), ordered: s.user.Ordered},
	}
	own.call.scope = s.collections.Open(c, p)
	own.eventTimers = own.keys.NewAgenda(own.nextEvent)
	own.batchTimers = own.keys.NewAgenda(func(i int) int64 { return own.notes(i).next(true) })
	own.wanted = own.keys.NewAgenda(func(i int) int64 { return own.notes(i).nextWanted() })
	for n := 0; s.user.Ordered && n < len(s.pairs); n++ {
		own.waiting = append(own.waiting, newWaiting(c.Tables[waitingTables[n]].(*state.Series).Part(p), s.pairs[n]))
	}
	return own
}

type process struct {
	*keyed
	outputs *outputs
}

// nextWanted returns the time of the first batch timer on this node for which a missed tick is run.
func (p *process) nextWanted() int64 {
	next := int64(state.Never)
	for _, own := range p.parts {
		if own != nil {
			next = min(next, own.(*processPart).wanted.Next())
		}
	}
	return next
}

func (p *process) Build(b *graph.Batch) (*engine.Data, error) {
	b.Fresh = b.Fresh || !b.Backlog && p.nextWanted() <= b.At().UnixNano()
	all, err := p.keyed.Build(b)
	return p.outputs.split(p.Op, b, all), err
}

// Outlook implements [graph.Scheduler].
func (p *process) Outlook(after graph.Moment) graph.Outlook {
	next := p.nextWanted()
	if next == state.Never || after.Backlog {
		return graph.Outlook{}
	}
	wait := max(graph.Time((next-1)/int64(time.Millisecond))-after.Time, 0)
	return graph.Outlook{Wanted: after.Next(after.Tick+wait, p.Step)}
}
