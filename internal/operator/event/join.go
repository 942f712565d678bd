package event

import (
	"context"
	"fmt"
	"time"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/state"
)

// JoinInput is one of the two streams of a join.
type JoinInput struct {
	From  *graph.Vertex
	Keyer Keyer
	Outer bool // its records are put out if they find no partner
}

// Join adds an interval join, whose results are of a record.Joined type.
func Join(kind string, joined *raw.Type, left, right JoinInput, from, to time.Duration) *graph.Vertex {
	spec := graph.Spec{Kind: kind, Type: timedOf(joined), Settings: fmt.Sprintf("an interval from %v to %v", from, to)}
	length(&spec, "the interval's start", from, -maxLength)
	length(&spec, "the interval's end", to, from)
	valueAt, key := spec.Type.Field("Value").Offset, left.Keyer.key
	sides := [2]side{
		{from: int64(from), to: int64(to), outer: left.Outer, place: engine.SideOf(joined, 0, "Left", right.Outer)},
		{from: int64(-to), to: int64(-from), outer: right.Outer, place: engine.SideOf(joined, 0, "Right", left.Outer)},
	}
	for i, name := range []string{"left records", "right records"} {
		in, s := []JoinInput{left, right}[i], &sides[i]
		edge, pair := in.Keyer.edge(in.From)
		waiting := raw.StructOf(raw.Field{Name: "Record", Type: pair.value.Type}, raw.Field{Name: "Matched", Type: raw.TypeFor[bool]()})
		s.pair, s.matched, s.detach = pair, waiting.Field("Matched"), clone.Value(pair.value.Type)
		spec.Inputs, spec.Tables = append(spec.Inputs, edge), append(spec.Tables, state.Spec{Name: name, Shape: state.SeriesShape, Key: key, Value: waiting, Timing: spec.Settings})
	}
	tolerance := []int64{strictTolerance(left.From), strictTolerance(right.From)}
	input := traitsOf(left.From, right.From)
	spec.Note = note{traits: traits{behind: true, revised: input.revised}, judges: true}
	if input.behind {
		spec.Tables = append(spec.Tables, passedSpec())
	}
	spec.Timebound = true
	spec.Tolerance = graph.Tolerant
	spec.New = func(ctx context.Context, c *graph.Context) (graph.Operator, error) {
		k, err := newKeyed(ctx, c, key, func(p int) partition {
			own := &joinPart{sides: sides, valueAt: valueAt, fresh: clone.Mutable(joined)}
			for i := range own.sides {
				s := &own.sides[i]
				s.held = c.Tables[c.Spec.Tables[i].Name].(*state.Series).Part(p)
				s.releases = s.held.NewAgenda(func(i int) int64 { return s.held.Items(i).At(0) + s.to + 1 })
			}
			return own
		})
		if left.Outer || right.Outer {
			k.delays = func(at int64) int64 { return at + int64(max(to, -from, 0)) + 1 }
		}
		k.tolerance = tolerance
		k.tie()
		return k, err
	}
	return graph.Add(spec)
}

type joinPart struct {
	sides   [2]side
	valueAt uintptr
	fresh   clone.Func // a result must share nothing that can change with the state
	entries []int32
}

// side holds one stream's records while a partner may still come for them.
type side struct {
	from, to int64 // how much later a partner is
	outer    bool
	pair     keyedRecord
	place    engine.Side // in a result
	matched  raw.Field   // follows the record in an item
	detach   clone.Func

	held     *state.SeriesPart
	releases *state.Agenda
}

func (s *side) isMatched(item raw.Ref) *bool { return raw.At[bool](s.matched.In(item)) }

// take holds new records, and pairs them with those of the other side.
func (p *joinPart) take(_ *graph.Moment, input int, chunk raw.Slice, out *engine.Emitter) {
	s, other := &p.sides[input], &p.sides[1-input]
	other.held.Arrange(nil)
	p.entries = s.held.InsertAll(s.pair.Column(chunk, 0), p.entries[:0])
	for n, i := range p.entries {
		pair := s.pair.At(chunk, n)
		at := s.pair.at(pair)
		own := s.held.Append(int(i), at)
		s.pair.value.Move(own, s.pair.value.In(pair))
		s.detach.One(own)
		s.held.Touch(int(i))
		key := other.held.Find(pair)
		if key < 0 {
			continue
		}
		partners := other.held.Items(key)
		for j := partners.Search(at + s.from); j < partners.Len() && partners.At(j) <= at+s.to; j++ {
			*s.isMatched(own) = true
			if other.outer && !*other.isMatched(partners.Value(j)) {
				*other.isMatched(other.held.Edit(key, j)) = true
			}
			result := add(out, max(at, partners.At(j)), p.valueAt)
			s.place.Set(result, own)
			other.place.Set(result, partners.Value(j))
			p.fresh.One(result)
		}
	}
}

// settle drops the records whose partners would be before the watermark.
func (p *joinPart) settle(_ *graph.Moment, m marks, out *engine.Emitter) {
	for input := range p.sides {
		s := &p.sides[input]
		s.held.Arrange(nil)
		s.releases.Wake(m.after)
		for i := range s.held.Touched() {
			out.About(s.held.Key(i))
			records, done := s.held.Items(i), 0
			for ; done < records.Len() && records.At(done)+s.to < m.after; done++ {
				if s.outer && !*s.isMatched(records.Value(done)) {
					result := add(out, records.At(done)+max(s.to, 0), p.valueAt)
					s.place.Set(result, records.Value(done))
					p.fresh.One(result)
				}
			}
			if done < records.Len() {
				s.releases.Set(i, records.At(done)+s.to+1)
			}
			s.held.Expire(i, done)
		}
	}
}
