package dstream

import (
	"fmt"
	"slices"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/graph"
)

// ErrorPolicy says what [TryMap] does with a record on which its function fails or panics.
type ErrorPolicy int

// The policies.
const (
	Fail       ErrorPolicy = iota // end the job with the error
	Skip                          // drop the record, and count it in Stats.Rejected
	DeadLetter                    // count it, and put it in the second stream, which must reach an output
)

// Rejected is a record that [TryMap] set aside. It holds the error as text, so that it can be stored.
type Rejected[T any] struct {
	Record T      `json:"record"`
	Reason string `json:"reason"`
}

// TryMap is [Map] for a function that can fail. The second stream is empty unless the policy is [DeadLetter].
func TryMap[T, U any](s *DStream[T], f func(T) (U, error), policy ErrorPolicy) (*DStream[U], *DStream[Rejected[T]]) {
	g := s.node().Graph
	good := graph.NewStream[U](g, "TryMap", s.node())
	bad := graph.NewStream[Rejected[T]](g, "DeadLetter", good.Node())
	m := &tryMap[T, U]{node: good.Node(), f: f, policy: policy}
	refuseNil(m.node, f)
	if policy < Fail || policy > DeadLetter {
		m.node.Faultf("policy %d is none of Fail, Skip and DeadLetter", policy)
	}
	m.node.Check = func() {
		if policy == DeadLetter && !bad.Node().Live() {
			m.node.Faultf("its dead letters reach no output and would be lost; give them one, or use Skip")
		}
	}
	good.Compute(func(b *graph.Batch) (*engine.Data[U], error) { return m.apply(b, s.data()), nil })
	bad.Compute(func(b *graph.Batch) (*engine.Data[Rejected[T]], error) {
		if policy != DeadLetter {
			return engine.FromSlice[Rejected[T]](b.Env, nil), nil
		}
		return m.deadLetters(good.Data()), nil
	})
	m.node.Complete = func(*graph.Batch) { m.rejected = nil }
	return wrap(good), wrap(bad)
}

type tryMap[T, U any] struct {
	node     *graph.Node
	f        func(T) (U, error)
	policy   ErrorPolicy
	rejected [][]Rejected[T] // in this batch, by partition
}

func (m *tryMap[T, U]) apply(b *graph.Batch, in *engine.Data[T]) *engine.Data[U] {
	op, parts := m.node.Op, len(in.Homes())
	report, rejected := b.Tally(&m.node.Counters.Rejected, parts), make([][]Rejected[T], parts)
	m.rejected = rejected
	out := engine.Narrow(in, func(t *engine.Task, p int, emit engine.Emit[U]) error {
		var count int64
		if m.policy == DeadLetter {
			rejected[p] = nil // of a try that was cancelled
		}
		defer func() { report(p, count) }()
		return engine.Chunks(op, in, func(_ *engine.Task, dst []U, chunk []T) ([]U, error) {
			for len(chunk) > 0 {
				before := len(dst)
				err := m.tryAll(&dst, chunk)
				if chunk = chunk[len(dst)-before:]; err == nil {
					break
				}
				switch count++; m.policy {
				case Fail:
					return nil, fmt.Errorf("%v: %w", op, err)
				case DeadLetter:
					rejected[p] = append(rejected[p], Rejected[T]{chunk[0], err.Error()})
				}
				chunk = chunk[1:]
			}
			return dst, nil
		}).Scan(t, p, emit)
	})
	if m.policy == DeadLetter {
		return engine.Cache(op, out) // one pass gives both streams
	}
	return engine.Exhaustive(out) // Print(10) must not hide what fails after the tenth record
}

// tryAll appends the results of the records before the first one that fails.
func (m *tryMap[T, U]) tryAll(dst *[]U, chunk []T) (err error) {
	if m.policy != Fail {
		defer func() {
			if value := recover(); value != nil {
				err = fmt.Errorf("panic: %v", value)
			}
		}()
	}
	all, done, f := slices.Grow(*dst, len(chunk)), 0, m.f
	defer func() { *dst = all[:len(all)+done] }()
	out := all[len(all):][:len(chunk)]
	for i := range out {
		if out[i], err = f(chunk[i]); err != nil {
			return err
		}
		done = i + 1
	}
	return nil
}

// deadLetters returns what the preparing of good leaves in m.rejected.
func (m *tryMap[T, U]) deadLetters(good *engine.Data[U]) *engine.Data[Rejected[T]] {
	rejected := m.rejected
	return engine.Narrow(good, func(t *engine.Task, p int, emit engine.Emit[Rejected[T]]) error {
		return engine.EmitAll(t, rejected[p], emit)
	})
}
