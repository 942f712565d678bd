package program

import (
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/eventtime"
)

var collectionOperators = []operator{
	{"WithCollections", shuffles | stateful, func(b *builder, s *rows) *rows {
		step, all := b.collections()
		out, _ := dstream.MapWithState(b.rekeyed(s), func(key string, v Value, state *dstream.State[struct{}]) (Row, bool) {
			return dstream.KV(key, step(state, v)), true
		}, dstream.WithCollections(all...))
		return out.Named(b.name())
	}},
	{"eventtime.WithCollections", shuffles | stateful, timed(func(b *builder, s *events) *events {
		step, all := b.collections()
		onRecord := func(k *keyed, r Row) { k.Emit(dstream.KV(k.Key(), step(k, r.Value))) }
		return eventtime.Process(s, key, onRecord, nil, eventtime.WithCollections(all...)).Named(b.name())
	})},
}

// collections returns a map and a list, and a function that changes both by a value and returns one that
// depends on all that they hold, in order.
func (b *builder) collections() (func(dstream.Scoped, Value) Value, []dstream.Collection) {
	var ttl time.Duration
	if b.maybe("expiring") {
		ttl = b.duration("after", 6, Interval)
	}
	latest, history := dstream.NewMapState[uint64, Value]("latest", ttl), dstream.NewListState[Value]("history", ttl)
	return func(key dstream.Scoped, v Value) Value {
		latest.Put(key, v.N%7, v)
		latest.Delete(key, v.N/7%14)
		history.Append(key, v)
		history.DropFirst(key, history.Len(key)-6)
		all := Value{}
		for _, held := range latest.All(key) {
			all = next(all, held)
		}
		for _, held := range history.All(key) {
			all = next(all, held)
		}
		return all
	}, []dstream.Collection{latest, history}
}
