package eventcases

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/eventtime"
	"github.com/millrace/millrace/rdd"
)

// Interval is the batch interval of a case's job, whose clock starts at the Unix epoch.
const Interval = time.Second

// Outcome is, for each batch, the sorted rows and the sorted ids of the late records.
type Outcome struct {
	Rows [][]string
	Late [][]int
}

// Build adds the case's graph to job. Once that has run len(c.Left) batches, the function returns
// what they put out. A replayed batch replaces its first run.
func (c Case) Build(job *dstream.Context) func() Outcome {
	assign := func(name string, batches [][]Event) (*eventtime.Stream[Event], *dstream.DStream[int]) {
		s, aside := eventtime.Assign(dstream.Queue(job, batches...).Named(name+" input"),
			func(e Event) time.Time { return time.UnixMilli(e.At) }, eventtime.WithLateness(millis(c.Lateness)))
		return s.Named(name), dstream.Map(aside.Late(), func(e Event) int { return e.ID })
	}
	left, late := assign("left", c.Left)
	var rows *eventtime.Stream[string]
	switch c.Op {
	case "windows":
		rows = c.windows(left)
	case "dedupe":
		rows = eventtime.Map(eventtime.Deduplicate(left, key, millis(c.Gap)), label)
	case "timers":
		rows = c.timers(left)
	default:
		right, lateRight := assign("right", c.Right)
		rows, late = c.join(left, right), late.Union(lateRight)
	}
	gotRows, gotLate := record(rows.Records(), len(c.Left)), record(late, len(c.Left))
	return func() Outcome { return Outcome{gotRows(), gotLate()} }
}

func (c Case) windows(s *eventtime.Stream[Event]) *eventtime.Stream[string] {
	windows := eventtime.Sessions(millis(c.Gap))
	if c.Gap == 0 {
		windows = eventtime.Sliding(millis(c.Size), millis(c.Slide)).Offset(millis(c.Offset))
	}
	var options []eventtime.WindowOption
	if c.Updates {
		options = append(options, eventtime.WithUpdates())
	}
	// The accumulator is a slice, so that one which is shared by mistake shows in the rows.
	results := eventtime.Aggregate(s, key, windows,
		func(ids *[]int, e Event) { *ids = append(*ids, e.ID) },
		func(ids, other *[]int) { *ids = append(*ids, *other...) },
		func(ids *[]int) []int { return *ids }, options...)
	return eventtime.Map(results, func(r eventtime.Result[string, []int]) string {
		return windowRow(r.Key, r.Start.UnixMilli(), r.End.UnixMilli(), r.Value, r.Closed)
	})
}

// timers counts a key's records until Gap after the last that arrived.
func (c Case) timers(s *eventtime.Stream[Event]) *eventtime.Stream[string] {
	type keyed = eventtime.Keyed[string, int, string]
	return eventtime.Process(s, key, func(k *keyed, e Event) {
		n, _ := k.Get()
		k.Update(n + 1)
		k.SetEventTimer("quiet", time.UnixMilli(e.At+c.Gap))
	}, func(k *keyed, timer eventtime.Timer) {
		n, _ := k.Get()
		k.Emit(fmt.Sprint(k.Key(), " ", timer.Time.UnixMilli(), " ", n))
		k.Remove()
	})
}

func (c Case) join(left, right *eventtime.Stream[Event]) *eventtime.Stream[string] {
	from, to := millis(c.From), millis(c.To)
	switch c.Op {
	case "inner":
		return joinRows(eventtime.Join(left, right, key, key, from, to), label, label)
	case "left":
		return joinRows(eventtime.LeftOuterJoin(left, right, key, key, from, to), label, optionalLabel)
	case "right":
		return joinRows(eventtime.RightOuterJoin(left, right, key, key, from, to), optionalLabel, label)
	}
	return joinRows(eventtime.FullOuterJoin(left, right, key, key, from, to), optionalLabel, optionalLabel)
}

func joinRows[L, R any](s *eventtime.Stream[dstream.Joined[L, R]], left func(L) string, right func(R) string) *eventtime.Stream[string] {
	return eventtime.Map(s, func(j dstream.Joined[L, R]) string { return left(j.Left) + " " + right(j.Right) })
}

func record[T string | int](s *dstream.DStream[T], batches int) func() [][]T {
	var mu sync.Mutex
	got := make([][]T, batches)
	s.ForeachRDD(func(ctx context.Context, r *rdd.RDD[T], t time.Time) error {
		records, err := r.Collect(ctx)
		mu.Lock()
		defer mu.Unlock()
		if n := int(t.UnixMilli()/Interval.Milliseconds()) - 1; err == nil && n < batches {
			got[n] = slices.Sorted(slices.Values(records))
		}
		return err
	})
	return func() [][]T {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(got)
	}
}

func key(e Event) string           { return e.Key }
func label(e Event) string         { return fmt.Sprint(e.ID) }
func millis(n int64) time.Duration { return time.Duration(n) * time.Millisecond }

func optionalLabel(e dstream.Optional[Event]) string {
	if !e.Valid {
		return "-"
	}
	return label(e.Value)
}

func windowRow(key string, start, end int64, ids []int, closed bool) string {
	row := fmt.Sprintf("%s %d..%d %v", key, start, end, slices.Sorted(slices.Values(ids)))
	if !closed {
		row += " so far"
	}
	return row
}
