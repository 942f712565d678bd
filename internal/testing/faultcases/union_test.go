package faultcases

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
)

const splits = 9

// splitAndUnite sorts a stream by the low bits of its values, one bit at a time.
func splitAndUnite(s *stream) *stream {
	for bit := range splits {
		set := func(c count) bool { return c.Value>>bit&1 == 1 }
		s = s.Filter(func(c count) bool { return !set(c) }).Union(s.Filter(set))
	}
	return s
}

func TestChainedUnionsKeepTheirOrderInFewPartitions(t *testing.T) {
	var input []count
	var want []string
	for i := range 1 << splits {
		input, want = append(input, dstream.KV(fmt.Sprint("key", i), i)), append(want, fmt.Sprint("key", i, "=", i))
	}
	slices.Reverse(input)
	befores := map[string]func(*stream) *stream{
		"a source":         func(s *stream) *stream { return s },
		"a keyed operator": func(s *stream) *stream { return totals(s) },
	}
	for name, before := range befores {
		for _, layout := range []struct{ nodes, workers int }{{1, 1}, {1, 3}, {3, 2}} {
			t.Run(fmt.Sprintf("behind %s on %d nodes of %d workers", name, layout.nodes, layout.workers), func(t *testing.T) {
				inLab(t, func(l *lab) {
					var out table
					var in *dstream.Pusher[count]
					var partitions atomic.Int64
					for range layout.nodes {
						p := l.deployNode(time.Second, dstream.WithWorkers(layout.workers))
						var records *stream
						records, in = dstream.NewPush[count](p.Context)
						united := splitAndUnite(before(records))
						numbered(united).WriteTo(&out)
						united.ForeachPartition(func(context.Context, iter.Seq[count], time.Time) error {
							partitions.Add(1)
							return nil
						})
						p.start()
					}
					l.push(in, input...)
					pass(1500 * time.Millisecond)
					require.Equal(l, want, out.rows())
					require.LessOrEqual(l, partitions.Load(), int64(64*layout.nodes*layout.workers))
				})
			})
		}
	}
}
