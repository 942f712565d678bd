package faultcases

import (
	"fmt"
	"hash/crc32"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/eventtime"
	"github.com/millrace/millrace/internal/testing/memnet"
)

const manyKeys = 500

func distinct(value int) (records []count) {
	for i := range manyKeys {
		records = append(records, dstream.KV(fmt.Sprint("key", i), value))
	}
	return records
}

// numbered gives each record its place among all, as a stateful operator with one key sees them.
func numbered(s *dstream.DStream[count]) *dstream.DStream[count] {
	underOneKey := dstream.Map(s, func(c count) dstream.Pair[string, string] { return dstream.KV("", c.Key) })
	out, _ := dstream.MapWithState(underOneKey, func(_, key string, state *dstream.State[int]) (count, bool) {
		n, _ := state.Get()
		state.Update(n + 1)
		return dstream.KV(key, n), true
	})
	return out.Named("numbered")
}

// twins are two sinks of one stream. The second is down at first, so a crash falls between their commits.
type twins struct {
	first, second table
	compute       func(*dstream.DStream[count]) *dstream.DStream[count]
}

func newTwins(compute func(*dstream.DStream[count]) *dstream.DStream[count]) *twins {
	w := &twins{compute: compute}
	w.second.down.Store(true)
	return w
}

func (w *twins) run(p *process) *dstream.Pusher[count] {
	records, in := dstream.NewPush[count](p.Context)
	out := w.compute(records)
	out.WriteTo(&w.first).Named("first")
	out.WriteTo(&w.second).Named("second")
	p.start()
	return in
}

func (w *twins) crashBetween(p *process, rows int) {
	pass(2 * time.Second)
	require.Len(p.lab, w.first.rows(), rows)
	require.Empty(p.lab, w.second.rows())
	p.crash()
	w.second.down.Store(false)
}

func (w *twins) requireSame(l *lab) {
	pass(memnet.Lease + 10*time.Second)
	require.Equal(l, w.first.rows(), w.second.rows())
}

func TestWindowsCloseInTheSameOrderAfterARestart(t *testing.T) {
	inLab(t, func(l *lab) {
		w := newTwins(func(s *dstream.DStream[count]) *dstream.DStream[count] {
			events, _ := eventtime.Assign(s, second)
			counts := eventtime.Count(events, key, eventtime.Tumbling(10*time.Second))
			return numbered(dstream.Map(counts.Records(), func(r eventtime.Result[string, int]) count { return dstream.KV(r.Key, r.Value) }))
		})
		p := l.deploy(time.Second, dstream.WithWorkers(2))
		in := w.run(p)
		l.push(in, distinct(1)...)
		pass(2 * time.Second)
		l.push(in, dstream.KV("later", 20))
		w.crashBetween(p, manyKeys)
		w.run(l.deploy(time.Second, dstream.WithWorkers(2)))
		w.requireSame(l)
	})
}

func numberedSums(s *dstream.DStream[count]) *dstream.DStream[count] {
	return numbered(dstream.ReduceByKey(s, add))
}

// floatSums sums floats, which it carries as their bits.
func floatSums(s *dstream.DStream[count]) *dstream.DStream[count] {
	floats := dstream.Map(s, func(c count) count {
		n := crc32.ChecksumIEEE([]byte(c.Key))
		return dstream.KV(fmt.Sprint(n%5), int(math.Float32bits(float32(n)/7)))
	})
	return dstream.ReduceByKey(floats, func(a, b int) int {
		return int(math.Float32bits(math.Float32frombits(uint32(a)) + math.Float32frombits(uint32(b))))
	})
}

func TestAReplayGivesTheSameRowsOnOtherWorkers(t *testing.T) {
	for name, c := range map[string]struct {
		compute func(*dstream.DStream[count]) *dstream.DStream[count]
		rows    int
	}{
		"order":  {numberedSums, manyKeys},
		"floats": {floatSums, 5},
	} {
		t.Run(name, func(t *testing.T) {
			inLab(t, func(l *lab) {
				w := newTwins(c.compute)
				p := l.deploy(time.Second, dstream.WithWorkers(4))
				l.push(w.run(p), distinct(1)...)
				w.crashBetween(p, c.rows)
				w.run(l.deploy(time.Second, dstream.WithWorkers(3)))
				w.requireSame(l)
			})
		})
	}
}

func TestAReplayGivesTheSameRowsAfterTheLossOfANode(t *testing.T) {
	inLab(t, func(l *lab) {
		w := newTwins(numberedSums)
		var in *dstream.Pusher[count]
		for range 3 {
			in = w.run(l.deployNode(time.Second, dstream.WithWorkers(2)))
		}
		l.push(in, distinct(1)...)
		w.crashBetween(l.processes[0], manyKeys)
		w.requireSame(l)
	})
}

func TestRecordsKeepTheirSourceOrderBehindAKeyedOperator(t *testing.T) {
	for _, layout := range []struct{ nodes, workers int }{{1, 1}, {1, 4}, {3, 2}} {
		t.Run(fmt.Sprintf("%d nodes of %d workers", layout.nodes, layout.workers), func(t *testing.T) {
			inLab(t, func(l *lab) {
				var out table
				var in *dstream.Pusher[count]
				for range layout.nodes {
					p := l.deployNode(time.Second, dstream.WithWorkers(layout.workers))
					var records *dstream.DStream[count]
					records, in = dstream.NewPush[count](p.Context)
					numbered(totals(records)).WriteTo(&out)
					p.start()
				}
				l.push(in, distinct(1)...)
				pass(2 * time.Second)
				var want []string
				for i := range manyKeys {
					want = append(want, fmt.Sprint("key", i, "=", i))
				}
				require.Equal(l, want, out.rows())
			})
		})
	}
}
