package eventtime_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/eventtime"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/internal/testing/seeded"
)

// texts records windows as user[start,end)=value, in seconds, with a question mark if they are not closed.
func texts[V any](results *eventtime.Stream[eventtime.Result[string, V]]) *streamtest.Recording[string] {
	return streamtest.Record(eventtime.Map(results, func(r eventtime.Result[string, V]) string {
		text := fmt.Sprintf("%s[%d,%d)=%v", r.Key, r.Start.Unix(), r.End.Unix(), r.Value)
		if !r.Closed {
			text += "?"
		}
		return text
	}).Records())
}

func ann(seconds ...int64) (clicks []click) {
	for _, second := range seconds {
		clicks = append(clicks, click{"ann", second})
	}
	return clicks
}

func TestOpenWindowTakesARecordBehindTheWatermark(t *testing.T) {
	for _, batches := range [][][]click{{ann(3, 47, 12, 7)}, {ann(3, 47), ann(12, 7)}} {
		p := streamtest.New(time.Second)
		clicks, _ := eventtime.Assign(streamtest.Batches(p, batches...), click.time, eventtime.WithLateness(10*time.Second), eventtime.WithLateRecords())
		out := texts(eventtime.Count(clicks, click.user, eventtime.Tumbling(time.Minute)))
		finish(t, p, len(batches))
		require.Equal(t, []string{"ann[0,60)=4"}, out.Records())
		require.Zero(t, p.Context().Stats().Late)
	}
}

func TestAllowedLatenessCorrectsAClosedWindow(t *testing.T) {
	p := streamtest.New(time.Second)
	clicks, _ := eventtime.Assign(streamtest.Batches(p, ann(1, 12), ann(2, 3), ann(15), ann(4)), click.time, eventtime.WithLateRecords())
	counts := eventtime.Count(clicks, click.user, eventtime.Tumbling(10*time.Second), eventtime.WithAllowedLateness(5*time.Second))
	out, late := texts(counts), streamtest.Record(eventtime.Late(clicks, counts))
	require.NoError(t, p.Run(4))
	require.Equal(t, [][]string{{"ann[0,10)=1"}, {"ann[0,10)=3"}, nil, nil}, out.Batches())
	require.Equal(t, ann(4), late.Records())
	require.EqualValues(t, 1, p.Context().Stats().Late)
}

func TestEachOperatorJudgesALateRecord(t *testing.T) {
	p := streamtest.New(time.Second)
	input := streamtest.Batches(p, []click{{"ann", 75}, {"end", 100}}, []click{{"ann", 90}, {"bob", 90}, {"eve", 80}})
	clicks, _ := eventtime.Assign(input, click.time, eventtime.WithLateRecords())
	unique := eventtime.Deduplicate(clicks, click.user, 20*time.Second)
	sorted := eventtime.DeduplicateInOrder(clicks, click.user, 20*time.Second)
	right := clicks.Filter(func(c click) bool { return c.User != "eve" })
	joined := eventtime.Join(clicks, right, click.user, click.user, 0, time.Minute)
	seen := streamtest.Record(eventtime.Process(clicks, click.user, func(k *visits, c click) {
		k.Emit(fmt.Sprint(c.Second, " ", k.Time().Before(k.Watermark())))
	}, nil, eventtime.WithTimeOrder()).Records())
	passed := streamtest.Record(unique.Records())
	var late []*streamtest.Recording[click]
	for _, s := range []*dstream.DStream[click]{
		eventtime.Late(clicks, unique), eventtime.Late(clicks, sorted), eventtime.Late(clicks, joined), eventtime.Late(right, joined),
	} {
		late = append(late, streamtest.Record(s))
	}
	require.NoError(t, p.Run(2))
	require.ElementsMatch(t, []string{"75 false", "90 true", "90 true", "80 true"}, seen.Records())
	require.ElementsMatch(t, []click{{"ann", 75}, {"end", 100}, {"bob", 90}}, passed.Records())
	require.Equal(t, []click{{"eve", 80}}, late[0].Records())
	require.Equal(t, []int{3, 3, 2}, []int{len(late[1].Records()), len(late[2].Records()), len(late[3].Records())})
	require.EqualValues(t, 9, p.Context().Stats().Late)
}

func TestClosedWindowStaysClosedAfterASourceOrTheJobHasEnded(t *testing.T) {
	p := streamtest.New(time.Second, dstream.WithCheckpoint(t.TempDir()))
	build := func() (short, long *dstream.Pusher[click], out *streamtest.Recording[string]) {
		var streams []*eventtime.Stream[click]
		var pushers []*dstream.Pusher[click]
		for _, name := range []string{"short", "long"} {
			input, pusher := dstream.NewPush[click](p.Context())
			clicks, _ := eventtime.Assign(input.Named(name+" input"), click.time, eventtime.WithLateRecords())
			streams, pushers = append(streams, clicks.Named(name)), append(pushers, pusher)
		}
		return pushers[0], pushers[1], texts(eventtime.Count(streams[0].Union(streams[1]), click.user, eventtime.Tumbling(10*time.Second)))
	}
	short, long, out := build()
	require.NoError(t, errors.Join(p.Start(), short.Push(t.Context(), ann(1)...)))
	short.Close()
	require.NoError(t, errors.Join(long.Push(t.Context(), ann(25, 35)...), p.Advance(3), long.Push(t.Context(), ann(26)...), p.Advance(1)))
	long.Close()
	require.NoError(t, p.Wait())
	require.Equal(t, []string{"ann[0,10)=1", "ann[20,30)=1", "ann[30,40)=1"}, out.Records())

	p = p.Redeploy()
	short, long, out = build()
	require.NoError(t, errors.Join(p.Start(), short.Push(t.Context(), ann(39, 40)...)))
	short.Close()
	long.Close()
	require.NoError(t, p.Wait())
	require.Equal(t, []string{"ann[40,50)=1"}, out.Records())
	require.EqualValues(t, 1, p.Context().Stats().Late)
}

// lateModel is the rule for late records, without panes. Times are in hours, and gap is 0 for fixed windows.
type lateModel struct {
	size, slide, gap, allowed int
	windows                   []modelWindow
	late                      []int
}

type modelWindow struct {
	key        string
	start, end int
	ids        []int
}

func (m *lateModel) take(e event, mark int) {
	candidates := []modelWindow{{e.Key, e.Hour, e.Hour + m.gap, []int{e.ID}}}
	if m.gap == 0 {
		candidates = nil
		for start := e.Hour - e.Hour%m.slide; start+m.size > e.Hour; start -= m.slide {
			candidates = append(candidates, modelWindow{e.Key, start, start + m.size, []int{e.ID}})
		}
	}
	taken := false
	for _, w := range candidates {
		merged := w
		m.windows = slices.DeleteFunc(m.windows, func(old modelWindow) bool {
			joins := old.key == w.key && old.end+m.allowed > mark && (old.start == w.start || m.gap > 0 && old.start < w.end && w.start < old.end)
			if joins {
				merged = modelWindow{w.key, min(merged.start, old.start), max(merged.end, old.end), slices.Concat(merged.ids, old.ids)}
			}
			return joins
		})
		if merged.end+m.allowed > mark {
			m.windows, taken = append(m.windows, merged), true
		}
	}
	if !taken {
		m.late = append(m.late, e.ID)
	}
}

// The results go into a table by key and start, as an upsert would put them.
func TestLateRecordsEqualTheModelUnderCrashes(t *testing.T) {
	hours := func(n int) time.Duration { return time.Duration(n) * time.Hour }
	seeded.CheckFew(t, 40, func(t *rapid.T) {
		m := lateModel{allowed: rapid.SampledFrom([]int{0, 0, 3, 40}).Draw(t, "allowed"), gap: rapid.IntRange(0, 3).Draw(t, "gap")}
		windows := eventtime.Sessions(hours(m.gap))
		if m.gap < 2 {
			m.gap, m.slide = 0, rapid.IntRange(1, 3).Draw(t, "slide")
			m.size = m.slide + rapid.SampledFrom([]int{0, 1, 30}).Draw(t, "overlap")
			windows = eventtime.Sliding(hours(m.size), hours(m.slide))
		}
		options := []eventtime.WindowOption{eventtime.WithAllowedLateness(hours(m.allowed))}
		if rapid.Bool().Draw(t, "updates") {
			options = append(options, eventtime.WithUpdates())
		}
		lateness, mark := rapid.SampledFrom([]int{0, 5, 150}).Draw(t, "lateness"), -1000
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		var batches [][]event
		for n := range 4 {
			var batch []event
			for id := range random.IntN(80) {
				batch = append(batch, event{[]string{"a", "a", "a", "b"}[random.IntN(4)], 20*n + random.IntN(150), 100*n + id})
			}
			batches = append(batches, batch)
			before := mark
			for _, e := range slices.SortedFunc(slices.Values(batch), func(a, b event) int { return b.Hour - a.Hour }) {
				m.take(e, before)
				mark = max(mark, e.Hour-lateness)
			}
		}

		p := anyPipeline(t)
		defer func() { _ = p.Crash() }() // after a failure
		timed, _ := eventtime.Assign(streamtest.Batches(p, append(batches, []event{{"end", 900, -1}})...), event.time,
			eventtime.WithLateness(hours(lateness)), eventtime.WithLateRecords(), eventtime.WithMaxAhead(hours(1000)))
		collected := collect(timed, windows, options...)
		out, late := streamtest.Record(collected.Records()), streamtest.Record(dstream.Map(eventtime.Late(timed, collected), func(e event) int { return e.ID }))
		crash := rapid.IntRange(0, 3).Draw(t, "crash")
		require.NoError(t, errors.Join(p.Advance(crash), p.CrashInBatch(), p.Run(4-crash)))

		var want []string
		for _, w := range m.windows {
			want = append(want, fmt.Sprint(w.key, w.start, w.end, slices.Sorted(slices.Values(w.ids)), true))
		}
		require.Equal(t, slices.Sorted(slices.Values(want)), upserted(t, out.Records()))
		require.ElementsMatch(t, m.late, late.Records())
	})
}

// upserted returns the sorted rows that are left when each result has replaced those before it.
func upserted(t *rapid.T, results []members) (rows []string) {
	table := map[string][]members{} // a new session may start where one did that is over
	for _, r := range results {
		place := fmt.Sprint(r.Key, r.Start.Unix())
		earlier := table[place]
		switch last := len(earlier) - 1; {
		case r.Key == "end":
		case r.Withdrawn():
			require.NotEmpty(t, earlier, "only a row that was shown is withdrawn")
			table[place] = earlier[:last]
		case last >= 0 && slices.Contains(r.Value, earlier[last].Value[0]):
			require.NotEqual(t, earlier[last], r, "a result is repeated only if it has changed")
			earlier[last] = r
		default:
			table[place] = append(earlier, r)
		}
	}
	for _, all := range table {
		for _, r := range all {
			rows = append(rows, fmt.Sprint(r.Key, r.Start.Unix()/3600, r.End.Unix()/3600, r.Value, r.Closed))
		}
	}
	return slices.Sorted(slices.Values(rows))
}
