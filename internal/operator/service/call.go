package service

import (
	"cmp"
	"context"
	"errors"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/fault"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/operator"
)

// Function is the user's function of a Call.
type Function struct {
	Result *raw.Type
	// Apply calls F with a record, and sets the result if that succeeds.
	Apply func(ctx context.Context, record, result raw.Ref) error
	F     any
}

// NewFunction returns the function of f.
//
//go:noinline
func NewFunction[T, U any](f func(context.Context, T) (U, error)) Function {
	return Function{Result: raw.TypeFor[U](), F: f, Apply: func(ctx context.Context, record, result raw.Ref) error {
		answer, err := f(ctx, *raw.At[T](record))
		if err == nil {
			*raw.At[U](result) = answer
		}
		return err
	}}
}

const deadLetterPort = 1

// Call adds the operator that asks a service about each record, and the stream of its dead letters. Those have
// the type of a dstream.Rejected.
func Call(in *graph.Vertex, f Function, policy operator.Policy, letter *raw.Type, s Settings) (good, bad *graph.Vertex) {
	spec := graph.Spec{Kind: "Call", Type: f.Result, Inputs: graph.Reading(in)}
	spec.RefuseNil(f.F)
	s.check(&spec)
	spec.Tolerance = graph.Tolerance{Able: true, Policy: policy, OwnPort: deadLetterPort}
	logged := in.Terms().Durable && !s.Unlogged
	if logged {
		spec.Tables = named(f.Result)
	}
	// An answer has a Reason if and only if the call has failed.
	answer := raw.TupleOf(raw.Field{Name: "Result", Type: f.Result}, raw.Field{Name: "Reason", Type: raw.TypeFor[string]()})
	spec.New = func(_ context.Context, c *graph.Context) (_ graph.Operator, err error) {
		a := &asker{caller: newCaller(c, s), function: f, policy: c.Tolerance.Policy, letter: letter, answer: answer, reason: answer.Field("Reason")}
		if logged {
			a.log, err = newAnswerLog(c, in.Type, answer)
		}
		return a, err
	}
	good = graph.Add(spec)
	return good, operator.Aside(good, deadLetterPort, "DeadLetter", letter)
}

type asker struct {
	*caller
	function       Function
	policy         operator.Policy
	letter, answer *raw.Type
	reason         raw.Field  // of an answer
	log            *answerLog // nil if answers are not logged
}

// Open implements [graph.Connector].
func (a *asker) Open(outside graph.Outside) error {
	if a.log != nil {
		a.log.open(outside)
	}
	return a.caller.Open(outside)
}

// Checkpointed implements [graph.Committer].
func (a *asker) Checkpointed(graph.Time) {}

// Committed implements [graph.Committer].
func (a *asker) Committed(t graph.Time) {
	if a.log != nil {
		a.log.committed(t)
	}
}

func (a *asker) reasonOf(answer raw.Ref) *string { return raw.At[string](a.reason.In(answer)) }

// Build has all answers in hand, and logged, before any is passed on. The records stay where they are.
func (a *asker) Build(b *graph.Batch) (*engine.Data, error) {
	in := engine.Cache(a.Op, b.Inputs[0])
	answers, rejects := make([]raw.Slice, len(in.Homes())), a.Op.Rejecting(in)
	answered := engine.After(in, func(ctx context.Context) error {
		return in.Each(ctx, a.Op, func(t *engine.Task, p int) error {
			records, err := in.Partition(t, p)
			if err != nil || records.Len == 0 {
				return err
			}
			t.Enter(a.Op)
			ask := func() (raw.Slice, error) { return a.ask(t.Context, in.Type, records) }
			if a.log != nil {
				answers[p], err = a.log.recall(t.Context, b.Time, p, records, ask)
			} else {
				answers[p], err = ask()
			}
			if err != nil {
				return err
			}
			reject, left := rejects.Begin(t, p), answers[p]
			return in.Scan(t, p, func(chunk raw.Slice) error {
				own := a.answer.Cut(left, 0, chunk.Len)
				left = a.answer.Cut(left, chunk.Len, left.Len)
				return a.judge(in.Type.Column(chunk, 0), own, reject)
			})
		})
	})
	b.Always(answered.Prepare)
	along := func(typ *raw.Type, f func(record, answer raw.Ref, out *engine.Emitter)) *engine.Data {
		return engine.Rewrite(a.Op, answered, typ, func(p int) func(raw.Ref, *engine.Emitter) {
			next := 0
			return func(record raw.Ref, out *engine.Emitter) {
				f(record, a.answer.At(answers[p], next), out)
				next++
			}
		})
	}
	letterReason := a.letter.Field("Reason")
	b.Asides = append(b.Asides, along(a.letter, func(record, answer raw.Ref, out *engine.Emitter) {
		if reason := *a.reasonOf(answer); reason != "" && a.policy == operator.DeadLetter {
			letter := out.Add()
			in.Type.Move(letter, record)
			*raw.At[string](letterReason.In(letter)) = reason
		}
	}))
	return along(a.Type, func(_, answer raw.Ref, out *engine.Emitter) {
		if *a.reasonOf(answer) == "" {
			a.Type.Move(out.Add(), answer)
		}
	}), nil
}

func (a *asker) ask(ctx context.Context, typ *raw.Type, records raw.Slice) (raw.Slice, error) {
	answers := a.answer.Make(records.Len)
	call := func(ctx context.Context, i int) error {
		return a.function.Apply(ctx, typ.At(records, i), a.answer.At(answers, i))
	}
	return answers, a.each(ctx, records.Len, call, func(i int, err error) error {
		if !a.Op.Tolerating() {
			return err
		}
		*a.reasonOf(a.answer.At(answers, i)) = reasonOf(err)
		return nil
	})
}

// reasonOf returns why a record is set aside whose call has failed. It is never empty.
func reasonOf(err error) string {
	if panicked, ok := errors.AsType[*fault.Panic](err); ok {
		return engine.PanicReason(panicked.Value)
	}
	return cmp.Or(err.Error(), "an error with no text")
}

// judge sets aside the records whose calls have failed. With the policy Fail reject is nil, and there is such a
// record only if another policy has logged it.
func (a *asker) judge(records raw.Column, answers raw.Slice, reject engine.Reject) error {
	for i := range answers.Len {
		switch reason := *a.reasonOf(a.answer.At(answers, i)); {
		case reason == "":
		case reject == nil:
			return a.Op.Errorf("a call failed before the restart, and the policy is now Fail: %s", reason)
		default:
			reject(engine.Trace{}, records.At(i), reason)
		}
	}
	return nil
}
