package statecases

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/internal/testing/memdisk"
)

// step is something to do to a key's map and list.
type step struct{ Kind, N int }

// held is an entry of the model, with the batch that began its time to live.
type held struct {
	name         string
	value, since int
}

// model is a key's map and list.
type model struct{ entries, list []held }

func (m *model) apply(s step, now int) string {
	name := fmt.Sprint(s.N % 6)
	at := slices.IndexFunc(m.entries, func(h held) bool { return h.name == name })
	switch {
	case s.Kind < 8 && at < 0:
		m.entries = append(m.entries, held{name, s.N, now})
	case s.Kind < 8:
		m.entries[at] = held{name, s.N, now}
	case s.Kind < 11 && at >= 0:
		m.entries = slices.Delete(m.entries, at, at+1)
	case s.Kind < 11:
	case s.Kind < 17:
		m.list = append(m.list, held{"", s.N, now})
	case s.Kind == 17:
		m.list = m.list[min(s.N%3, len(m.list)):]
	case s.Kind == 18 && len(m.list) > 0:
		m.list[s.N%len(m.list)].value = s.N
	case s.Kind == 19 && s.N%3 == 0:
		*m = model{}
	}
	text := fmt.Sprint(len(m.entries), len(m.list))
	for _, h := range slices.Concat(m.entries, m.list) {
		text += fmt.Sprint(" ", h.name, "=", []int{h.value})
	}
	return text
}

func TestMapsAndListsAgreeWithAModel(t *testing.T) {
	const ttl = 3
	entries, list := dstream.NewMapState[string, []int]("entries", ttl*time.Second), dstream.NewListState[[]int]("list", ttl*time.Second)
	apply := func(key int, s step, state *dstream.State[bool]) (string, bool) {
		name, value := fmt.Sprint(s.N%6), []int{s.N}
		switch {
		case s.Kind < 8:
			entries.Put(state, name, value)
		case s.Kind < 11:
			entries.Delete(state, name)
		case s.Kind < 17:
			list.Append(state, value)
		case s.Kind == 17:
			list.DropFirst(state, s.N%3)
		case s.Kind == 18 && list.Len(state) > 0:
			list.Set(state, s.N%list.Len(state), value)
		case s.Kind == 19 && s.N%3 == 0:
			entries.Clear(state)
			list.Clear(state)
		}
		value[0] = -1 // what was stored is a copy, as is what is read
		text := fmt.Sprint(key, ": ", entries.Len(state), list.Len(state))
		for name, value := range entries.All(state) {
			text += fmt.Sprint(" ", name, "=", value)
			value[0] = -1
		}
		for _, value := range list.All(state) {
			text += fmt.Sprint(" =", value)
			value[0] = -1
		}
		return text, true
	}
	for _, options := range [][]dstream.Option{nil, {memdisk.New(1).Option()}} {
		p, random := newPipeline(t, newMetered(), options...), rand.New(rand.NewPCG(1, 2))
		steps, in := dstream.NewPush[dstream.Pair[int, step]](p.Context())
		texts, _ := dstream.MapWithState(steps, apply, dstream.WithCollections(entries, list))
		out, models := streamtest.Record(texts), make([]model, 5)
		for now := range 40 {
			for key := range models {
				expired := func(h held) bool { return now-h.since > ttl }
				models[key] = model{slices.DeleteFunc(models[key].entries, expired), slices.DeleteFunc(models[key].list, expired)}
			}
			var pairs []dstream.Pair[int, step]
			var want []string
			for range random.IntN(25) {
				key, s := random.IntN(len(models)), step{random.IntN(20), random.IntN(100)}
				pairs, want = append(pairs, dstream.KV(key, s)), append(want, fmt.Sprint(key, ": ", models[key].apply(s, now)))
			}
			batch(t, p, in, pairs...)
			require.ElementsMatch(t, want, out.Batches()[now], "batch %d", now)
			if now%7 == 6 {
				require.NoError(t, p.Crash())
			}
		}
	}
}

func TestAMisusedCollectionIsNamed(t *testing.T) {
	list := dstream.NewListState[int]("visits", 0)
	for want, given := range map[string][]dstream.Collection{
		`the list "visits" was not given to this operator`:          nil,
		`the list "visits" has 0 entries for this key, and so none`: {list},
		`the name of the map "visits" is empty or taken`:            {list, dstream.NewMapState[int, int]("visits", 0)},
		`has a time to live of -1s`:                                 {dstream.NewListState[int]("visits", -time.Second)},
		`make it with NewMapState or NewListState`:                  {&dstream.ListState[int]{}},
	} {
		p := streamtest.New(time.Second)
		out, _ := dstream.MapWithState(streamtest.Batches(p, upTo(0, 1)), func(_, _ int, state *dstream.State[int]) (int, bool) {
			return list.Get(state, 0), true
		}, dstream.WithCollections(given...))
		streamtest.Record(out)
		assert.ErrorContains(t, p.Run(1), want)
	}
}
