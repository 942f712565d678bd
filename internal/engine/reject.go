package engine

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/fault"
)

// Rejects has the records that an operator sets aside in one batch, because its function has failed on them.
type Rejects struct {
	// Letter is the type of a dstream.Letter, or nil if the records are only counted.
	Letter *raw.Type
	// Log, if set, is given a description of each record, and the reason.
	Log func(record, reason string)

	mu     sync.Mutex
	stages []*RejectStage
}

// RejectStage is the part of an operator's rejects that one of its stages has found.
type RejectStage struct {
	of      *Rejects
	in      *Data
	counts  []atomic.Int64 // by partition; one that is computed twice counts once
	letters *Aside
}

// Tolerate has the stages that op builds from now on set records aside in r, where they would have failed.
func (op *Op) Tolerate(r *Rejects) { op.rejects.Store(r) }

// Tolerating reports whether op sets records aside in the batch that is running.
func (op *Op) Tolerating() bool { return op.rejects.Load() != nil }

// Rejecting returns where a stage that reads in sets records aside, or nil if the operator does not.
// The stage must find them while it scans in.
func (op *Op) Rejecting(in *Data) *RejectStage { return op.RejectingByKey(in, nil) }

// RejectingByKey is Rejecting for a stage that finds them key by key. They are pairs, and in is partitioned by key.
func (op *Op) RejectingByKey(in *Data, key *table.Key) *RejectStage {
	r := op.rejects.Load()
	if r == nil {
		return nil
	}
	s := &RejectStage{of: r, in: in, counts: make([]atomic.Int64, len(in.homes)), letters: NewKeyedAside(r.Letter, in, key)}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stages = append(r.stages, s)
	return s
}

// Reject sets a record aside. from is the trace of its chunk.
type Reject func(from Trace, record raw.Ref, reason string)

// Begin returns the function that takes the rejects of one scan of partition p. It is nil if s is.
func (s *RejectStage) Begin(t *Task, p int) Reject {
	if s == nil {
		return nil
	}
	var count int64
	return func(from Trace, record raw.Ref, reason string) {
		count++
		if t.retracing || !s.counts[p].CompareAndSwap(count-1, count) {
			return
		}
		if s.of.Log != nil {
			s.of.Log(Describe(s.in.Type, record, from.Of(s.in.Type, record)), reason)
		}
		if s.of.Letter != nil {
			WriteLetter(s.of.Letter, s.letters.Add(t, p, record), s.in.Type, record, reason, from.Of(s.in.Type, record))
		}
	}
}

// SetAside is a [Reject] for a record that is in no chunk, and so is known only by its key.
func (r Reject) SetAside(record raw.Ref, reason string) { r(Trace{}, record, reason) }

// WriteLetter fills a dstream.Letter. The user's record is that of type typ, or lies in its fields named Value.
func WriteLetter(letter *raw.Type, to raw.Ref, typ *raw.Type, record raw.Ref, reason string, at Position) {
	rejected := letter.Field("Rejected")
	// Sizes are compared, as a stage may have a type of its own making with the layout of the user's.
	for want := rejected.Field("Record").Size; typ.Size > want; {
		inner := typ.Field("Value")
		typ, record = inner.Type, inner.In(record)
	}
	typ.Move(to, record)
	*raw.At[string](rejected.Field("Reason").In(to)) = reason
	*raw.At[string](letter.Field("Position").In(to)) = at.String()
}

// Count returns how many records have been set aside.
func (r *Rejects) Count() (n int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.stages {
		for p := range s.counts {
			n += s.counts[p].Load()
		}
	}
	return n
}

// Letters returns the dead letters of the operator whose results are given, and those results to be read in
// their place, since one pass gives both. If results is nil, the letters must be read after the operator has run.
func (r *Rejects) Letters(op *Op, env *Env, results *Data) (cached, letters *Data) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.stages) == 0 {
		return results, FromSlice(env, r.Letter, raw.Slice{})
	}
	var all []*Data
	for _, s := range r.stages {
		all = append(all, s.letters.Data(ready))
	}
	letters = concatenate(all)
	if results != nil {
		cached = Cache(op, results)
		letters.prepare = cached.prepare
	}
	return cached, letters
}

// PanicReason is the reason of a record on which a function has panicked.
func PanicReason(value any) string { return fmt.Sprintf("panic: %v", value) }

// caught is a panic. Its stack is taken only if it is going to end the job.
type caught struct {
	value any
	full  *fault.Panic
}

func (op *Op) catch(value any, tolerated bool) *caught {
	passOn(value)
	if tolerated {
		return &caught{value: value}
	}
	return &caught{value, fault.Recovered(op.String(), value)}
}

// on returns the error of a panic on the described record, which may be "".
func (c *caught) on(op *Op, record string) error {
	c.full.Record = record
	return &OpError{op, c.full}
}
