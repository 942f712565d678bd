package eventtime

import (
	"errors"
	"fmt"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/internal/agenda"
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/state"
)

// Join pairs each left record with each right record of the same key whose time is from `from` to `to`
// after the left one's, both included. Either may be negative. A pair comes as soon as both have
// arrived, and has the later of their times.
//
// The join's watermark is the lower of the two, and a record is held until that shows that no partner
// can come. A stream whose partitions are all idle follows the other's watermark.
func Join[L, R any, K comparable](left *Stream[L], right *Stream[R], leftKey func(L) K, rightKey func(R) K, from, to time.Duration,
) *Stream[dstream.Joined[L, R]] {
	return join("Join", left, right, leftKey, rightKey, from, to, outer{}, func(l *L, r *R) dstream.Joined[L, R] {
		return dstream.Joined[L, R]{Left: *l, Right: *r}
	})
}

// LeftOuterJoin is [Join] that also puts out each left record with no partner, once none can come. Its
// time is then the latest that a pair with it could have had.
func LeftOuterJoin[L, R any, K comparable](left *Stream[L], right *Stream[R], leftKey func(L) K, rightKey func(R) K, from, to time.Duration,
) *Stream[dstream.Joined[L, dstream.Optional[R]]] {
	return join("LeftOuterJoin", left, right, leftKey, rightKey, from, to, outer{left: true}, func(l *L, r *R) dstream.Joined[L, dstream.Optional[R]] {
		return dstream.Joined[L, dstream.Optional[R]]{Left: *l, Right: optional(r)}
	})
}

// RightOuterJoin is [LeftOuterJoin] for the right records with no partner.
func RightOuterJoin[L, R any, K comparable](left *Stream[L], right *Stream[R], leftKey func(L) K, rightKey func(R) K, from, to time.Duration,
) *Stream[dstream.Joined[dstream.Optional[L], R]] {
	return join("RightOuterJoin", left, right, leftKey, rightKey, from, to, outer{right: true}, func(l *L, r *R) dstream.Joined[dstream.Optional[L], R] {
		return dstream.Joined[dstream.Optional[L], R]{Left: optional(l), Right: *r}
	})
}

// FullOuterJoin is [LeftOuterJoin] for the records of either side with no partner.
func FullOuterJoin[L, R any, K comparable](left *Stream[L], right *Stream[R], leftKey func(L) K, rightKey func(R) K, from, to time.Duration,
) *Stream[dstream.Joined[dstream.Optional[L], dstream.Optional[R]]] {
	return join("FullOuterJoin", left, right, leftKey, rightKey, from, to, outer{left: true, right: true},
		func(l *L, r *R) dstream.Joined[dstream.Optional[L], dstream.Optional[R]] {
			return dstream.Joined[dstream.Optional[L], dstream.Optional[R]]{Left: optional(l), Right: optional(r)}
		})
}

func optional[T any](v *T) (o dstream.Optional[T]) {
	if v != nil {
		o.Value, o.Valid = *v, true
	}
	return o
}

// outer says which sides' records are put out if they find no partner.
type outer struct{ left, right bool }

// waiting is a record that a partner may still come for.
type waiting[T any] struct {
	Record  T
	Matched bool
}

// join adds a join whose results pair makes. One of its arguments is nil for a record with no partner.
func join[L, R any, K comparable, U any](kind string, left *Stream[L], right *Stream[R], leftKey func(L) K, rightKey func(R) K,
	from, to time.Duration, keep outer, pair func(*L, *R) U,
) *Stream[U] {
	var lefts state.Series[K, waiting[L]]
	var rights state.Series[K, waiting[R]]
	fresh := engine.Copier[U]() // a result must share nothing that can change with the state
	o := newOperator(kind, func(p int) *joinPart[K, L, R, U] {
		return &joinPart[K, L, R, U]{
			left:  newSide(lefts.Part(p), int64(from), int64(to), keep.left, func(l *L, r *R) U { return fresh(pair(l, r)) }),
			right: newSide(rights.Part(p), int64(-to), int64(-from), keep.right, func(r *R, l *L) U { return fresh(pair(l, r)) }),
		}
	}, &left.flow, &right.flow)
	n := o.node
	length(n, "the interval's start", from, -maxLength)
	length(n, "the interval's end", to, from)
	n.Sends = func() error { return errors.Join(engine.Shufflable[K, timed[L]](), engine.Shufflable[K, timed[R]]()) }
	n.Settings = fmt.Sprintf("an interval from %v to %v", from, to)
	if keep.left || keep.right {
		o.delays = func(at int64) int64 { return at + int64(max(to, -from, 0)) + 1 }
	}
	n.Keep("left records", &lefts)
	n.Keep("right records", &rights)
	o.onFreeze(o.tie)
	o.stream.Compute(func(b *graph.Batch) (*engine.Data[timed[U]], error) {
		return o.run(b,
			feed(o, keyed(n.Op, left, leftKey), func(p *joinPart[K, L, R, U], chunk []engine.Pair[K, timed[L]], out *emitter[U]) {
				p.left.take(chunk, p.right.held, p.right.outer, out)
			}),
			feed(o, keyed(n.Op, right, rightKey), func(p *joinPart[K, L, R, U], chunk []engine.Pair[K, timed[R]], out *emitter[U]) {
				p.right.take(chunk, p.left.held, p.left.outer, out)
			})), nil
	})
	return o.Stream
}

type joinPart[K comparable, L, R, U any] struct {
	left  *side[K, L, R, U]
	right *side[K, R, L, U]
}

func (p *joinPart[K, L, R, U]) Settle(_ *graph.Batch, m marks, out *emitter[U]) {
	p.left.release(m.after, out)
	p.right.release(m.after, out)
}

// side holds one stream's records of type T, whose partners have type O.
type side[K comparable, T, O, U any] struct {
	held     *state.SeriesPart[K, waiting[T]]
	from, to int64 // how much later a partner is
	outer    bool
	pair     func(*T, *O) U
	detach   func(T) T
	agenda   agenda.Agenda
	entries  []int32
}

func newSide[K comparable, T, O, U any](held *state.SeriesPart[K, waiting[T]], from, to int64, outer bool, pair func(*T, *O) U) *side[K, T, O, U] {
	s := &side[K, T, O, U]{held: held, from: from, to: to, outer: outer, pair: pair, detach: copier(clone.Value[T]())}
	for i := range held.All() {
		s.agenda.Touch(i)
	}
	return s
}

// take holds new records, and pairs them with others. If mark is set, those are marked as matched.
func (s *side[K, T, O, U]) take(chunk []engine.Pair[K, timed[T]], others *state.SeriesPart[K, waiting[O]], mark bool, out *emitter[U]) {
	s.entries = state.InsertKeys(s.held, chunk, s.entries[:0])
	for n, i := range s.entries {
		at := chunk[n].Value.At
		own := s.held.Add(int(i), at)
		own.Record = s.detach(chunk[n].Value.Value)
		s.agenda.Touch(int(i))
		key := others.Find(chunk[n].Key)
		if key < 0 {
			continue
		}
		partners := others.Items(key)
		for j := state.Search(partners, at+s.from); j < len(partners) && partners[j].At <= at+s.to; j++ {
			partner := &partners[j]
			if own.Matched = true; mark && !partner.Value.Matched {
				others.Edit(key, j).Matched = true
			}
			*out.add(max(at, partner.At)) = s.pair(&own.Record, &partner.Value.Record)
		}
	}
}

// release drops the records whose partners would be before mark.
func (s *side[K, T, O, U]) release(mark int64, out *emitter[U]) {
	for i := range s.agenda.Due(mark) {
		records, done, next := s.held.Items(i), 0, int64(agenda.None)
		for ; done < len(records); done++ {
			r := &records[done]
			if r.At+s.to >= mark {
				next = r.At + s.to + 1
				break
			}
			if s.outer && !r.Value.Matched {
				*out.add(r.At + max(s.to, 0)) = s.pair(&r.Value.Record, nil)
			}
		}
		s.agenda.Set(i, next)
		s.held.Expire(i, done)
	}
}
