package keyed

import (
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
)

// sieve updates the keys of one partition for an UpdateStateByKey that sets records aside. The function gets
// copies of the values and of the state, so a call that panics leaves no mark.
type sieve struct {
	*updater
	p          int
	pair       *raw.Type
	incoming   raw.Field // the value in a pair
	freshValue clone.Func
	rejects    *engine.RejectStage
	reject     engine.Reject // nil until the first
}

// newSieves returns a sieve for each partition of pairs, or nil if the operator sets nothing aside.
func (u *updater) newSieves(pairs *engine.Data) (all []sieve) {
	rejects := u.Op.RejectingByKey(pairs, u.key)
	if rejects == nil {
		return nil
	}
	incoming := pairs.Type.Field("Value")
	for p := range u.parts {
		all = append(all, sieve{updater: u, p: p, pair: pairs.Type, incoming: incoming, freshValue: clone.Mutable(incoming.Type), rejects: rejects})
	}
	return all
}

// step updates key i without the values that the function panics on. If none is left, it returns false, and the
// key is as if it had had none.
func (s *sieve) step(i int, added bool, values raw.Slice, next raw.Ref, now graph.Time, out *engine.Emitter) bool {
	own := s.parts[s.p]
	_, panicked := out.Try(func() { s.updater.step(own, i, added, s.copyOf(values), next, now) })
	if !panicked {
		return true
	}
	try := func(values raw.Slice) {
		s.value.Move(next, own.Value(i))
		own.fresh.One(next)
		s.user.Apply(s.batch, own.Key(i), s.copyOf(values), next, !added)
	}
	if !added {
		try(raw.Slice{}) // if the state is at fault and no value, this ends the job
	}
	kept := s.sift(own.Key(i), values, try, out)
	switch {
	case kept.Len > 0:
		s.updater.step(own, i, added, kept, next, now)
	case added:
		own.Delete(i)
	}
	return kept.Len > 0
}

// sift sets aside each value on which try panics when it follows those that were kept, and returns the others.
func (s *sieve) sift(key raw.Ref, values raw.Slice, try func(raw.Slice), out *engine.Emitter) (kept raw.Slice) {
	typ := s.incoming.Type
	for width := values.Len; values.Len > 0; {
		width = min(width, values.Len)
		longer := typ.Append(kept, typ.Cut(values, 0, width))
		reason, panicked := out.Try(func() { try(longer) })
		switch {
		case !panicked:
			kept, values, width = longer, typ.Cut(values, width, values.Len), 2*width
		case width > 1:
			width /= 2
		default:
			s.setAside(key, values.Data, reason, out)
			values = typ.Cut(values, 1, values.Len)
		}
	}
	return kept
}

func (s *sieve) copyOf(values raw.Slice) raw.Slice {
	if values.Len == 0 {
		return values
	}
	values = s.incoming.Clone(values)
	s.freshValue.All(s.incoming.Column(values, 0))
	return values
}

func (s *sieve) setAside(key, value raw.Ref, reason string, out *engine.Emitter) {
	if s.reject == nil {
		s.reject = out.Rejecter(s.rejects, s.p)
	}
	pair := s.pair.New()
	s.key.Move(pair, key)
	s.incoming.Move(s.incoming.In(pair), value)
	s.reject.SetAside(pair, reason)
}
