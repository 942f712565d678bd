package engine

import (
	"cmp"
	"errors"
	"math"
	"math/rand/v2"

	"github.com/millrace/millrace/internal/engine/raw"
)

// errEnough stops a scan whose reader has all that it wants.
var errEnough = errors.New("engine: enough records")

// Rewrite is a narrow step of our own: f puts out what it makes of each.
func Rewrite(op *Op, d *Data, typ *raw.Type, begin func(p int) func(record raw.Ref, out *Emitter)) *Data {
	return Narrow(d, typ, func(t *Task, p int, emit Emit) error {
		f, out := begin(p), NewEmitter(t, op, typ, emit)
		return d.scan(t, p, func(chunk raw.Slice) error {
			t.Enter(op)
			for i := range chunk.Len {
				f(d.Type.At(chunk, i), out)
			}
			return out.Flush()
		})
	})
}

// Project keeps one field of each record.
func Project(op *Op, d *Data, name string) *Data {
	field := d.Type.Field(name)
	return Rewrite(op, d, field.Type, func(int) func(raw.Ref, *Emitter) {
		return func(record raw.Ref, out *Emitter) { field.Move(out.Add(), field.In(record)) }
	})
}

// chunks returns partition p as a sequence. An error of the scan ends it, and goes to fail.
// So does a panic in an earlier operator: the loop may be on a goroutine of the user's, where it would
// end the process, or under the user's recover, where it would pass for the end of the records.
func chunks(t *Task, op *Op, d *Data, p int, fail func(error)) Chunks {
	return func(yield func(raw.Slice) bool) {
		inLoop := false
		defer func() {
			if inLoop {
				return
			}
			if value := recover(); value != nil {
				fail(t.op.Panicked(value))
			}
			t.Enter(op)
		}()
		err := d.scan(t, p, func(chunk raw.Slice) error {
			t.Enter(op)
			inLoop = true
			more := yield(chunk)
			inLoop = false
			if !more {
				return errEnough
			}
			return nil
		})
		if err != nil && !errors.Is(err, errEnough) {
			fail(err)
		}
	}
}

// Apply replaces each partition, empty or not, by what the loop makes of it.
func (l PartitionLoop) Apply(op *Op, d *Data) *Data {
	d.env.bequeath(op)
	if op.Tolerating() {
		return l.applyTolerating(op, d)
	}
	return l.applyPlainly(op, d)
}

func (l PartitionLoop) applyPlainly(op *Op, d *Data) *Data {
	return Narrow(d, l.Type, func(t *Task, p int, emit Emit) error {
		out := NewEmitter(t, op, l.Type, emit)
		var origin Origin // of the results that out holds
		var place rank
		flush := func() error {
			t.Origin, t.rank, origin, place = origin, place, t.Origin, t.rank
			err := out.Flush()
			t.Origin, t.rank = origin, place
			return err
		}
		t.Enter(op)
		l.Run(chunks(t, op, d, p, out.Fail), func() raw.Ref {
			if t.Origin != origin || t.rank != place {
				_ = flush() // out keeps it
			}
			if out.err != nil {
				return raw.Ref{}
			}
			return out.Add()
		})
		return flush()
	})
}

// Summarizer sums up one partition: Step gets each chunk, and Finish returns the result.
type Summarizer struct {
	Step   func(chunk raw.Slice)
	Finish func() raw.Slice
}

// PerPartition replaces each partition, empty or not, by what a new summarizer makes of it.
func PerPartition(op *Op, d *Data, typ *raw.Type, begin func() Summarizer) *Data {
	return Summary(d, typ, func(t *Task, p int, emit Emit) error {
		s := begin()
		err := d.scan(t, p, func(chunk raw.Slice) error {
			t.Enter(op)
			s.Step(chunk)
			return nil
		})
		if err != nil {
			return err
		}
		t.Enter(op)
		t.Origin = Origin{}
		return EmitAll(t, typ, s.Finish(), emit)
	})
}

// Glom turns each partition into one slice.
func Glom(op *Op, d *Data) *Data { return glom(op, d, func(all raw.Slice) raw.Slice { return all }) }

func glom(op *Op, d *Data, finish func(all raw.Slice) raw.Slice) *Data {
	typ := d.Type.SliceOf()
	return Summary(d, typ, func(t *Task, p int, emit Emit) error {
		t.Enter(op)
		all, err := d.Partition(t, p)
		if err != nil {
			return err
		}
		t.Enter(op)
		t.Origin = Origin{}
		return EmitAll(t, typ, raw.Erase([]raw.Slice{finish(all)}), emit)
	})
}

// limit keeps the first n records of each partition, and computes no more than it must.
func limit(d *Data, n int) *Data {
	return Narrow(d, d.Type, func(t *Task, p int, emit Emit) error {
		left := n
		err := d.scan(t, p, func(chunk raw.Slice) error {
			chunk.Len = min(chunk.Len, left)
			left -= chunk.Len
			if err := emit(chunk); err != nil || left > 0 {
				return err
			}
			return errEnough
		})
		if errors.Is(err, errEnough) {
			return nil
		}
		return err
	})
}

// Exhaustive returns d, computed to the end of each partition even if its reader wants only the start.
func Exhaustive(d *Data) *Data {
	return Narrow(d, d.Type, func(t *Task, p int, emit Emit) error {
		var stopped error
		err := d.scan(t, p, func(chunk raw.Slice) error {
			if stopped == nil {
				stopped = emit(chunk)
			}
			if errors.Is(stopped, errEnough) {
				return nil
			}
			return stopped
		})
		return cmp.Or(err, stopped)
	})
}

// Sample keeps each record with the given probability or, with replacement, that often on average.
func Sample(op *Op, d *Data, withReplacement bool, fraction float64, seed uint64) *Data {
	most, rate := math.MaxInt, fraction
	if !withReplacement {
		most, rate = 1, -math.Log1p(-fraction) // at least one arrival, with probability fraction
	}
	out := Rewrite(op, d, d.Type, func(p int) func(raw.Ref, *Emitter) {
		random := rand.New(rand.NewPCG(seed, uint64(p)))
		return func(record raw.Ref, out *Emitter) {
			// The arrivals of a Poisson process in unit time.
			for n, at := 0, random.ExpFloat64(); n < most && at < rate; n, at = n+1, at+random.ExpFloat64() {
				d.Type.Move(out.Add(), record)
			}
		}
	})
	out.keyed = d.keyed
	return out
}
