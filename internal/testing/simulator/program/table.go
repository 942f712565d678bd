package program

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/eventtime"
	tables "github.com/millrace/millrace/dstream/table"
)

type (
	values = tables.Table[string, Value]
	change = dstream.Change[string, Value]
)

var tableOperators = []operator{
	{"table.From", shuffles | timeless, tabled(func(_ *builder, t *values) *values { return t })},
	{"table.Fold", shuffles | timeless | stateful, func(b *builder, s *rows) *rows {
		return changesOf(tables.Fold(s, b.rekey(), func(state Value, r Row) Value { return next(state, r.Value) }).Named(b.name()))
	}},
	{"table.Join", shuffles | timeless, tabled(func(b *builder, t *values) *values {
		kept := b.tableOf(b.other().rows).Filter(func(_ string, v Value) bool { return v.N%4 != 0 })
		return tables.Map(tables.LeftJoin(t, kept), func(_ string, j dstream.Joined[Value, optional]) Value { return leftOuter(j) })
	})},
	{"table.JoinForeignKey", shuffles | timeless | stateful, tabled(func(b *builder, t *values) *values {
		joined := tables.JoinForeignKey(t, b.tableOf(b.other().rows), groupOf).Named(b.name())
		return tables.Map(joined, func(_ string, j dstream.Joined[Value, Value]) Value { return inner(j) })
	})},
	{"table.Aggregate", shuffles | timeless | stateful, tabled(func(b *builder, t *values) *values {
		add := func(total, v Value) Value { return sum(total, Value{N: v.N, P: v.P, F: v.F}) }
		return tables.Aggregate(t, groupOf, add, subtract).Named(b.name())
	})},
	{"table.TopN", shuffles | timeless | stateful, tabled(func(b *builder, t *values) *values {
		top := tables.TopN(t, groupOf, b.number("n", 2), func(a, b Value) int { return cmp.Compare(a.N%5, b.N%5) }).Named(b.name())
		return tables.Map(top, func(_ string, first []Row) Value { return glommed(first).Value })
	})},
	{"table.JoinStream", shuffles | timeless | stateful, func(b *builder, s *rows) *rows {
		latest := tables.Latest(b.other().rows, b.rekey()).Named(b.name())
		return dstream.Map(tables.LeftJoinStream(s, latest, key).Named(b.name()),
			func(j dstream.Joined[Row, optionalRow]) Row { return paired(j.Left, j.Right.Value) })
	}},
	{"table.Broadcast", shuffles | timeless, func(b *builder, s *rows) *rows {
		shared := tables.Broadcast(b.other().rows, func(state, r Row) Row { return dstream.KV(r.Key, next(state.Value, r.Value)) })
		return dstream.Map(tables.Attach(s, shared.Named(b.name())).Named(b.name()), func(j dstream.Joined[Row, Row]) Row { return paired(j.Left, j.Right) })
	}},
	{"eventtime.JoinAsOf", shuffles | stateful, timed(func(b *builder, s *events) *events {
		history, _ := b.assign(b.other(), eventtime.WithLateRecords())
		return eventtime.Map(eventtime.LeftJoinAsOf(s, eventtime.Map(history, changeOf), key).Named(b.name()),
			func(j dstream.Joined[Row, optional]) Row {
				return dstream.KV(j.Left.Key, chain(j.Left.Value, j.Right.Value))
			})
	})},
	{"Call", 0, func(b *builder, s *rows) *rows {
		answers, failed := dstream.Call(s, answer, dstream.DeadLetter, dstream.WithConcurrency(b.number("concurrency", 4)))
		return answers.Named(b.name()).Union(dstream.Map(failed, func(r dstream.Rejected[Row]) Row { return r.Record }))
	}},
	{"eventtime.Call", 0, timed(func(b *builder, s *events) *events {
		answers, _ := eventtime.Call(s, answer, dstream.Skip)
		return answers.Named(b.name())
	})},
}

// tabled adds an operator on the table of its input, and returns the changes of its result.
func tabled(add func(*builder, *values) *values) func(*builder, *rows) *rows {
	return func(b *builder, s *rows) *rows {
		t := add(b, b.tableOf(s))
		if b.maybe("viewed") {
			b.views[b.out.name] = t.View()
		}
		return changesOf(t)
	}
}

func (b *builder) tableOf(s *rows) *values {
	return tables.From(dstream.Map(s, func(r Row) change {
		if r.Value.N%23 == 0 {
			return change{Op: dstream.Clear}
		}
		return changeOf(r)
	})).Named(b.name())
}

func changeOf(r Row) change {
	if r.Value.N%5 == 0 {
		return change{Key: r.Key, Op: dstream.Delete}
	}
	return change{Key: r.Key, Value: r.Value}
}

func changesOf(t *values) *rows {
	return dstream.Map(t.Changes(), func(c change) Row { return dstream.KV(c.Key, next(c.Value, Value{N: uint64(c.Op)})) })
}

func groupOf(_ string, v Value) string { return Keys[v.N%2] }

// answer is a service that refuses some rows. It asks for no second try, as the reference's clock stands still.
func answer(_ context.Context, r Row) (Row, error) {
	if !keep(r) {
		return r, dstream.Permanent(errors.New("refused"))
	}
	return scrambled(r), nil
}

// deliver reports each row under the batch that its key names and, where the order is fixed, with its number there.
func deliver(b *builder, s *rows, name string) {
	ordered := b.ordered()
	s.Deliver(func(_ context.Context, key string, r Row) error {
		var output, batch, index uint64
		if _, err := fmt.Sscanf(key, "%x-%d-%d", &output, &batch, &index); err != nil {
			return dstream.Permanent(err)
		}
		if ordered {
			r.Value = next(r.Value, Value{N: index})
		}
		b.outside.SawSome(name, time.UnixMilli(int64(batch)), []Row{r})
		return nil
	}, dstream.WithConcurrency(b.number("concurrency", 3))).Named(name)
}
