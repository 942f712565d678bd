package faultcases

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/eventtime"
	"github.com/millrace/millrace/dstream/streamtest"
)

func TestRecordsThatAreSetAsideHaveOneOrderOnAnyWorkers(t *testing.T) {
	type counts = *dstream.DStream[count]
	refused := errors.New("refused")
	ofLetters := func(s *dstream.DStream[dstream.Letter[count]]) counts {
		return dstream.Map(s, func(l dstream.Letter[count]) count { return l.Record })
	}
	withLate := func(s counts) *eventtime.Stream[count] {
		events, _ := eventtime.Assign(s, second, eventtime.WithLateRecords())
		return events
	}
	lateFor := func(windows eventtime.Windows) func(counts) counts {
		return func(s counts) counts {
			events := withLate(s)
			return eventtime.Late(events, eventtime.Count(events, key, windows))
		}
	}
	for name, setAside := range map[string]func(counts) counts{
		"late for Assign": func(s counts) counts {
			_, aside := eventtime.Assign(s, second)
			return aside.Late()
		},
		"late for a window":  lateFor(eventtime.Tumbling(10 * time.Second)),
		"late for a session": lateFor(eventtime.Sessions(10 * time.Second)),
		"late for Deduplicate": func(s counts) counts {
			events := withLate(s)
			return eventtime.Late(events, eventtime.Deduplicate(events, key, time.Second))
		},
		"rejected by TryMap": func(s counts) counts {
			_, bad := dstream.TryMap(s, func(c count) (count, error) { return c, refused }, dstream.DeadLetter)
			return dstream.Map(bad, func(r dstream.Rejected[count]) count { return r.Record })
		},
		"letters of Map": func(s counts) counts {
			return ofLetters(dstream.DeadLetters(s, dstream.Map(s, func(count) count { panic(refused) })))
		},
		"letters of MapWithState": func(s counts) counts {
			out, _ := dstream.MapWithState(s, func(string, int, *dstream.State[int]) (int, bool) { panic(refused) })
			return ofLetters(dstream.DeadLetters(s, out))
		},
		"letters of UpdateStateByKey": func(s counts) counts {
			out, _ := dstream.UpdateStateByKey(s, func([]int, int, bool) (int, bool) { panic(refused) })
			return ofLetters(dstream.DeadLetters(s, out))
		},
		"letters of Process in time order": func(s counts) counts {
			events, _ := eventtime.Assign(s, second, eventtime.WithLateness(time.Hour))
			out := eventtime.Process(events, key, func(*eventtime.Keyed[string, int, int], count) { panic(refused) }, nil, eventtime.WithTimeOrder())
			return ofLetters(eventtime.DeadLetters(events, out))
		},
		"letters of a call": func(s counts) counts {
			good, _ := dstream.Call(s, func(context.Context, count) (int, error) { return 0, dstream.Permanent(refused) }, dstream.Skip)
			return ofLetters(dstream.DeadLetters(s, good))
		},
	} {
		t.Run(name, func(t *testing.T) {
			places := func(workers int) []count {
				p := streamtest.New(time.Second, dstream.WithWorkers(workers))
				in := streamtest.Batches(p, []count{dstream.KV("first", 1000)}, distinct(1))
				out := streamtest.Record(numbered(setAside(dstream.ReduceByKey(in, add))))
				require.NoError(t, errors.Join(p.Advance(2), p.Close()))
				return out.Records()
			}
			want := places(1)
			require.GreaterOrEqual(t, len(want), manyKeys)
			require.Equal(t, fmt.Sprint(want), fmt.Sprint(places(3)))
		})
	}
}
