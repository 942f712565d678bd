package eventtime

import (
	"time"

	"github.com/millrace/millrace/internal/agenda"
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/watermark"
)

// Deduplicate passes on, at once, the first record to arrive with each id. It drops the others, unless
// they are at least horizon later in event time; such a record counts as a first one again. Only ids
// and times are held, each until the watermark is horizon past it.
func Deduplicate[T any, K comparable](s *Stream[T], id func(T) K, horizon time.Duration) *Stream[T] {
	var ids state.Keyed[K, int64]
	o := newOperator("Deduplicate", func(p int) *idPart[K, T] {
		part := &idPart[K, T]{ids: ids.Part(p), horizon: int64(horizon)}
		for i := range part.ids.All() {
			part.agenda.Touch(i)
		}
		return part
	}, &s.flow)
	length(o.node, "the horizon", horizon, time.Millisecond)
	o.node.Sends = engine.Shufflable[K, timed[T]]
	o.node.Keep("ids", &ids)
	o.stream.Compute(func(b *graph.Batch) (*engine.Data[timed[T]], error) {
		return o.run(b, feed(o, keyed(o.node.Op, s, id), (*idPart[K, T]).take)), nil
	})
	return o.Stream
}

type idPart[K comparable, T any] struct {
	ids     *state.Part[K, int64] // the time of the last record that was passed on
	horizon int64
	agenda  agenda.Agenda
}

func (p *idPart[K, T]) take(chunk []engine.Pair[K, timed[T]], out *emitter[T]) {
	for n := range chunk {
		r := &chunk[n].Value
		if i, added := p.ids.Insert(chunk[n].Key); added || r.At >= *p.ids.Value(i)+p.horizon {
			*p.ids.Edit(i), *out.add(r.At) = r.At, r.Value
			p.agenda.Touch(i)
		}
	}
}

func (p *idPart[K, T]) Settle(_ *graph.Batch, m marks, _ *emitter[T]) {
	mark := m.after
	if mark == watermark.Forever {
		mark = m.before // a later run may find more input, with the same ids
	}
	for i := range p.agenda.Due(mark) {
		if expiry := *p.ids.Value(i) + p.horizon; expiry > mark {
			p.agenda.Set(i, expiry)
		} else {
			p.agenda.Set(i, agenda.None)
			p.ids.Delete(i)
		}
	}
}
