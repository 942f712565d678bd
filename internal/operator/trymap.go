package operator

import (
	"context"
	"errors"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/fault"
	"github.com/millrace/millrace/internal/graph"
)

// Policy is a dstream.ErrorPolicy.
type Policy = graph.Policy

// The policies.
const (
	Fail       = graph.Fail
	Skip       = graph.Skip
	DeadLetter = graph.DeadLetter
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
	spec.Tolerance = graph.Tolerance{Able: true, Policy: policy, OwnPort: deadLetterPort}
	spec.New = func(_ context.Context, c *graph.Context) (graph.Operator, error) {
		return &tryMap{Context: c, loop: loop, policy: c.Tolerance.Policy, letter: letter, reason: letter.Field("Reason")}, nil
	}
	good = graph.Add(spec)
	return good, Aside(good, deadLetterPort, "DeadLetter", letter)
}

type tryMap struct {
	*graph.Context
	loop   TryLoop
	policy Policy
	letter *raw.Type
	reason raw.Field
}

func (m *tryMap) Build(b *graph.Batch) (*engine.Data, error) {
	in := b.Inputs[0]
	rejects, letters := m.Op.Rejecting(in), engine.NewAside(m.letter, in)
	good := engine.Narrow(in, m.loop.typ, func(t *engine.Task, p int, emit engine.Emit) error {
		reject := rejects.Begin(t, p)
		if m.policy != DeadLetter || t.Retracing() {
			return m.scan(t, in, p, emit, reject)
		}
		letters.Reset(p) // an earlier try may have been cancelled
		return m.scan(t, in, p, emit, func(from engine.Trace, failed raw.Ref, reason string) {
			reject(from, failed, reason)
			letter := letters.Add(t, p, raw.Ref{})
			in.Type.Move(letter, failed)
			*raw.At[string](m.reason.In(letter)) = reason
		})
	})
	if m.policy != DeadLetter {
		b.Asides = append(b.Asides, engine.FromSlice(m.Env, m.letter, raw.Slice{}))
		// Print(10) must not hide what fails after the tenth record.
		return engine.Retraceable(engine.Exhaustive(good), in.IsRetraceable()), nil
	}
	good = engine.Cache(m.Op, engine.Retraceable(good, in.IsRetraceable())) // one pass gives both streams
	b.Asides = append(b.Asides, letters.Data(good.Prepare))
	return good, nil
}

func (m *tryMap) scan(t *engine.Task, in *engine.Data, p int, emit engine.Emit, reject engine.Reject) error {
	var results raw.Slice
	var failed []int
	return in.Scan(t, p, func(chunk raw.Slice) error {
		t.Enter(m.Op)
		from := t.Trace()
		results, failed = m.loop.typ.Grow(results.Emptied(), chunk.Len), failed[:0]
		for {
			err := m.try(&results, in.Type.Cut(chunk, results.Len+len(failed), chunk.Len))
			if err == nil {
				break
			}
			failed = append(failed, results.Len+len(failed))
			record := in.Type.At(chunk, failed[len(failed)-1])
			if reject == nil {
				return m.blame(err, engine.Describe(in.Type, record, from.Of(in.Type, record)))
			}
			reject(from, record, err.Error())
		}
		if results.Len == 0 {
			return nil
		}
		t.SetTrace(m.loop.typ, results, from.Without(in.Type, chunk, failed))
		return emit(results)
	})
}

// blame returns the error that ends the job.
func (m *tryMap) blame(err error, record string) error {
	if own, ok := err.(panicked); ok { //nolint:errorlint // try returns it as it is
		own.Record = record
		return &engine.OpError{Op: m.Op, Err: own.Panic}
	}
	return m.Op.Errorf("%w; at %s", err, record)
}

// panicked is a panic of the function, as opposed to an error that it has returned.
type panicked struct{ *fault.Panic }

func (m *tryMap) try(dst *raw.Slice, chunk raw.Slice) (err error) {
	defer func() {
		value := recover()
		switch {
		case value == nil:
		case !m.Op.Tolerating():
			err = panicked{fault.Recovered(m.Op.String(), value)}
		default:
			err = errors.New(engine.PanicReason(value))
		}
	}()
	return m.loop.try(dst, chunk)
}
