package eventtime_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/eventtime"
	"github.com/millrace/millrace/dstream/streamtest"
)

func TestWindowOverUpdatesCountsEachRecordOnce(t *testing.T) {
	type counts = eventtime.Stream[counted]
	user := func(r counted) string { return r.Key }
	for name, between := range map[string]func(*counts, *eventtime.Stream[click]) *counts{
		"directly": func(s *counts, _ *eventtime.Stream[click]) *counts { return s },
		"through a filter of its own": func(s *counts, _ *eventtime.Stream[click]) *counts {
			return s.Filter(func(r counted) bool { return r.Closed })
		},
		"through Deduplicate": func(s *counts, _ *eventtime.Stream[click]) *counts {
			return eventtime.Deduplicate(s, user, time.Second)
		},
		"through a union": func(s *counts, _ *eventtime.Stream[click]) *counts {
			return s.Union(s.Filter(func(counted) bool { return false }))
		},
		"through TryMap": func(s *counts, _ *eventtime.Stream[click]) *counts {
			same, _ := eventtime.TryMap(s, func(r counted) (counted, error) { return r, nil }, dstream.Fail)
			return same
		},
		"through a join": func(s *counts, clicks *eventtime.Stream[click]) *counts {
			first := clicks.Filter(func(c click) bool { return c.Second == 1 })
			pairs := eventtime.Join(first, s, click.user, user, 0, time.Hour)
			return eventtime.Map(pairs, func(j dstream.Joined[click, counted]) counted { return j.Right })
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := streamtest.New(time.Second)
			clicks, _ := eventtime.Assign(streamtest.Batches(p, ann(1), ann(2), ann(3, 4)), click.time)
			minutes := eventtime.Count(clicks, click.user, eventtime.Tumbling(time.Minute), eventtime.WithUpdates())
			values := eventtime.Map(between(minutes, clicks), func(r counted) int { return r.Value })
			hours := eventtime.Reduce(values, func(int) string { return "all" }, eventtime.Tumbling(time.Hour), func(a, b int) int { return a + b })
			early, sums := texts(minutes), texts(hours)
			finish(t, p, 3)
			require.Equal(t, []string{"all[0,3600)=4"}, sums.Records())
			require.Equal(t, []string{"ann[0,60)=1?", "ann[0,60)=2?", "ann[0,60)=4?", "ann[0,60)=4"}, early.Records())
		})
	}
}

func TestSessionIsShownOnceItsStartIsFixed(t *testing.T) {
	p := streamtest.New(time.Second)
	input := streamtest.Batches(p, ann(10), ann(5), []click{{"bob", 17}}, ann(20))
	clicks, _ := eventtime.Assign(input, click.time, eventtime.WithLateness(10*time.Second))
	out := texts(eventtime.Count(clicks, click.user, eventtime.Sessions(30*time.Second), eventtime.WithUpdates()))
	require.NoError(t, p.Run(4))
	require.Equal(t, [][]string{nil, nil, {"ann[5,40)=2?"}, {"ann[5,50)=3?"}}, out.Batches())
}

func TestLateRecordThatMovesASessionWithdrawsItsRow(t *testing.T) {
	p := streamtest.New(time.Second)
	clicks, _ := eventtime.Assign(streamtest.Batches(p, ann(10, 20), ann(5)), click.time, eventtime.WithLateRecords())
	sessions := eventtime.Count(clicks, click.user, eventtime.Sessions(30*time.Second), eventtime.WithUpdates())
	out, withdrawn := texts(sessions), texts(sessions.Filter(counted.Withdrawn))
	finish(t, p, 2)
	require.Equal(t, [][]string{{"ann[10,50)=2?"}, {"ann[10,10)=0?", "ann[5,50)=3?"}, {"ann[5,50)=3"}}, out.Batches())
	require.Equal(t, []string{"ann[10,10)=0?"}, withdrawn.Records())
}
