package operator

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
)

// Policy is a dstream.ErrorPolicy.
type Policy int

// The policies.
const (
	Fail Policy = iota
	Skip
	DeadLetter
)

// TryLoop applies a function that can fail to each record.
type TryLoop struct {
	typ *raw.Type
	// try appends results to dst, which has room for them, and stops at the first error.
	try func(dst *raw.Slice, chunk raw.Slice) error
}

// NewTryLoop returns the loop of f.
//
//go:noinline
func NewTryLoop[T, U any](f func(T) (U, error)) TryLoop {
	return TryLoop{raw.TypeFor[U](), func(dst *raw.Slice, chunk raw.Slice) (err error) {
		in, out := raw.As[T](chunk), raw.As[U](*dst)[dst.Len:dst.Cap]
		for i := range in {
			if out[i], err = f(in[i]); err != nil {
				return err
			}
			dst.Len++
		}
		return nil
	}}
}

const deadLetterPort = 1

// TryMap adds the operator of a loop around the user's function f, and the stream of its dead letters.
// Those have the type of a dstream.Rejected.
func TryMap(in *graph.Vertex, loop TryLoop, policy Policy, letter *raw.Type, f any) (good, bad *graph.Vertex) {
	spec := graph.Spec{Kind: "TryMap", Type: loop.typ, Inputs: graph.Reading(in)}
	spec.RefuseNil(f)
	if policy < Fail || policy > DeadLetter {
		spec.Faultf("policy %d is none of Fail, Skip and DeadLetter", policy)
	}
	spec.Check = func(isRead func(int) bool) error {
		if policy == DeadLetter && !isRead(deadLetterPort) {
			return errors.New("its dead letters reach no output and would be lost; give them one, or use Skip")
		}
		return nil
	}
	spec.New = func(_ context.Context, c *graph.Context) (graph.Operator, error) {
		return &tryMap{Context: c, loop: loop, policy: policy, letter: letter, reason: letter.Field("Reason")}, nil
	}
	good = graph.Add(spec)
	return good, Aside(good, deadLetterPort, "DeadLetter", letter)
}

type tryMap struct {
	*graph.Context
	loop     TryLoop
	policy   Policy
	letter   *raw.Type
	reason   raw.Field
	rejected []atomic.Int64 // in this batch, by partition; one that is computed twice counts once
}

func (m *tryMap) Build(b *graph.Batch) (*engine.Data, error) {
	in, parts := b.Inputs[0], len(b.Inputs[0].Homes())
	rejected, letters := make([]atomic.Int64, parts), engine.NewBuffers(m.letter, parts)
	m.rejected = rejected
	good := engine.Narrow(in, m.loop.typ, func(t *engine.Task, p int, emit engine.Emit) error {
		var count int64
		defer func() { rejected[p].Store(max(count, rejected[p].Load())) }()
		reject := func(raw.Ref, error) { count++ }
		if m.policy == DeadLetter {
			letters[p] = engine.NewBuffers(m.letter, 1)[0] // without those of a try that was cancelled
			reject = func(failed raw.Ref, err error) {
				count++
				letter := letters[p].Add()
				in.Type.Move(letter, failed)
				*raw.At[string](m.reason.In(letter)) = err.Error()
			}
		}
		return m.scan(t, in, p, emit, reject)
	})
	if m.policy != DeadLetter {
		b.Asides = append(b.Asides, engine.FromSlice(m.Env, m.letter, raw.Slice{}))
		return engine.Exhaustive(good), nil // Print(10) must not hide what fails after the tenth record
	}
	good = engine.Cache(m.Op, good) // one pass gives both streams
	b.Asides = append(b.Asides, engine.Summary(good, m.letter, func(t *engine.Task, p int, emit engine.Emit) error {
		return letters[p].Scan(t, emit)
	}))
	return good, nil
}

func (m *tryMap) scan(t *engine.Task, in *engine.Data, p int, emit engine.Emit, reject func(raw.Ref, error)) error {
	var results raw.Slice
	return in.Scan(t, p, func(chunk raw.Slice) error {
		t.Enter(m.Op, chunk.Len)
		results = m.loop.typ.Grow(results.Emptied(), chunk.Len)
		for chunk.Len > 0 {
			before := results.Len
			err := m.try(&results, chunk)
			if err == nil {
				break
			}
			if m.policy == Fail {
				return m.Op.Errorf("%w", err)
			}
			failed := results.Len - before
			reject(in.Type.At(chunk, failed), err)
			chunk = in.Type.Cut(chunk, failed+1, chunk.Len)
		}
		if results.Len == 0 {
			return nil
		}
		return emit(results)
	})
}

func (m *tryMap) try(dst *raw.Slice, chunk raw.Slice) (err error) {
	if m.policy != Fail {
		defer func() {
			if value := recover(); value != nil {
				err = fmt.Errorf("panic: %v", value)
			}
		}()
	}
	return m.loop.try(dst, chunk)
}

func (m *tryMap) Complete() {
	for p := range m.rejected {
		m.Counters.Rejected.Add(m.rejected[p].Load())
	}
}
