package eventtime_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
)

func TestSourceThatIsBehindAnotherLosesNothing(t *testing.T) {
	type clicks = dstream.DStream[click]
	shuffled := func(s *clicks) *clicks {
		groups := dstream.GroupByKey(dstream.Map(s, func(c click) dstream.Pair[string, click] { return dstream.KV(c.User, c) }))
		return dstream.FlatMap(groups, func(group dstream.Pair[string, []click]) []click { return group.Value })
	}
	stateful := func(s *clicks) *clicks {
		keyed := dstream.Map(s, func(c click) dstream.Pair[int, click] { return dstream.KV(int(c.time().Unix()), c) })
		out, _ := dstream.MapWithState(keyed, func(_ int, c click, _ *dstream.State[int]) (click, bool) { return c, true })
		return out
	}
	ahead, behind := [][]click{ann(100, 110), ann(120), ann(130)}, [][]click{nil, ann(1, 11), ann(21)}
	for name, join := range map[string]func(a, b *clicks) *clicks{
		"a union":                   func(a, b *clicks) *clicks { return a.Union(b) },
		"a union, then Repartition": func(a, b *clicks) *clicks { return a.Union(b).Repartition(3) },
		"a union, then state":       func(a, b *clicks) *clicks { return stateful(a.Union(b)) },
		"a union, then state twice": func(a, b *clicks) *clicks { return stateful(stateful(a.Union(b))) },
		"one shuffled":              func(a, b *clicks) *clicks { return shuffled(a).Union(b) },
		"each shuffled":             func(a, b *clicks) *clicks { return shuffled(a).Union(shuffled(b)) },
	} {
		check := func(t *testing.T, p *streamtest.Pipeline, out *streamtest.Recording[counted]) {
			require.Len(t, out.Records(), 2, "the windows that the slower source has passed")
			require.NoError(t, p.Close())
			require.Len(t, out.Records(), 7)
			require.Zero(t, p.Context().Stats().Late)
		}
		t.Run(name+" of batches", func(t *testing.T) {
			p := streamtest.New(time.Second, dstream.WithWorkers(2))
			defer p.Close()
			out := countTens(join(streamtest.Batches(p, ahead...), streamtest.Batches(p, behind...)))
			require.NoError(t, p.Advance(3))
			check(t, p, out)
		})
		t.Run(name+" of pushers", func(t *testing.T) {
			p := streamtest.New(time.Second, dstream.WithWorkers(2))
			defer p.Close()
			a, toA := dstream.NewPush[click](p.Context())
			b, toB := dstream.NewPush[click](p.Context())
			out := countTens(join(a, b))
			require.NoError(t, p.Start())
			for n := range ahead {
				require.NoError(t, toA.Push(t.Context(), ahead[n]...))
				require.NoError(t, toB.Push(t.Context(), behind[n]...))
				require.NoError(t, p.Advance(1))
			}
			check(t, p, out)
		})
	}
}
