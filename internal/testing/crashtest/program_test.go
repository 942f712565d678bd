package crashtest

import (
	"fmt"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
)

// results is the sinks of a program that runs every kind of operator that keeps state.
type results struct{ input, state, windows *table }

func newResults() results { return results{newTable(), newTable(), newTable()} }

// of builds the program over records such as "word#7". The version 1 fixture was written by it.
func (r results) of(records *dstream.DStream[string]) {
	const length, slide = 6 * time.Second, 2 * time.Second
	subtract := func(a, b int) int { return a - b }
	words := dstream.Map(records, func(record string) string { return strings.Split(record, "#")[0] })
	sizes := dstream.Map(words, func(word string) int { return len(word) })
	updated, _ := dstream.UpdateStateByKey(ones(words), func(values []int, history []int, _ bool) ([]int, bool) {
		if len(values) > 0 {
			history = append(history, len(values))
		}
		return history, len(history) < 4
	})
	records.WriteTo(r.input).Named("input")
	label("totals", totals(words).Named("totals")).Union(
		label("sessions", totals(words, dstream.WithStateTimeout(2*time.Second)).Named("sessions")),
		label("updated", updated),
	).WriteTo(r.state).Named("state")
	label("window", dstream.Window(records, length, slide)).Union(
		label("grouped", dstream.GroupByKeyAndWindow(ones(words), length, slide)),
		label("reduced", dstream.ReduceByKeyAndWindow(ones(words), add, length, slide)),
		label("inverse", dstream.ReduceByKeyAndWindowInverse(ones(words), add, subtract, nil, length, slide)),
		label("distinct", dstream.CountByValueAndWindow(words, length, slide)),
		label("count", dstream.CountByWindow(words, length, slide)),
		label("sum", dstream.ReduceByWindow(sizes, add, length, slide)),
		label("difference", dstream.ReduceByWindowInverse(sizes, add, subtract, length, slide)),
	).WriteTo(r.windows).Named("windows")
}

func label[T any](name string, s *dstream.DStream[T]) *dstream.DStream[string] {
	return dstream.Map(s, func(record T) string { return fmt.Sprint(name, " ", record) })
}

// requireUninterrupted checks the results against those of a job with no checkpoint and no fault, over
// the same batches up to the given second.
func (r results) requireUninterrupted(t tester, seconds int64) {
	batches := make([][]string, seconds)
	for i := range batches {
		batches[i] = r.input.rows[int64(i+1)]
	}
	p, want := streamtest.New(time.Second, dstream.WithWorkers(1)), newResults()
	want.of(streamtest.Batches(p, batches...))
	require.NoError(t, p.Advance(len(batches)))
	require.NoError(t, p.Crash())
	require.Equal(t, want.input.rows, r.input.rows)
	require.Equal(t, want.state.rows, r.state.rows)
	require.Equal(t, want.windows.rows, r.windows.rows)
}

// recalled returns the records that s remembers.
func recalled(t tester, past *dstream.Remembered[string]) (records []string) {
	for _, batch := range past.Slice(time.Unix(0, 0), time.Unix(1<<32, 0)) {
		more, err := batch.Value.Collect(ctx)
		require.NoError(t, err)
		records = append(records, more...)
	}
	return records
}
