package eventtime_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/eventtime"
	"github.com/millrace/millrace/dstream/streamtest"
)

func TestMistakesNameTheirCause(t *testing.T) {
	type input = dstream.DStream[click]
	timed := func(in *input, options ...eventtime.WatermarkOption) *eventtime.Stream[click] {
		clicks, _ := eventtime.Assign(in, click.time, options...)
		return clicks
	}
	count := func(windows eventtime.Windows, options ...eventtime.WindowOption) func(*input) {
		return func(in *input) { texts(eventtime.Count(timed(in), click.user, windows, options...)) }
	}
	process := func(f func(*visits), options ...eventtime.ProcessOption) func(*input) {
		return func(in *input) {
			streamtest.Record(eventtime.Process(timed(in), click.user, func(k *visits, _ click) { f(k) }, func(k *visits, _ eventtime.Timer) { f(k) }, options...).Records())
		}
	}
	minutes, lenient := eventtime.Tumbling(time.Minute), eventtime.WithLateRecords()
	var foreign, twice eventtime.SideOutput[int]
	for cause, build := range map[string]func(*input){
		"unknown time zone Europe/Kopenhagen": count(eventtime.Days("Europe/Kopenhagen")),
		"the same on every machine":           count(eventtime.Months("Local")),
		"cannot start on day 7":               count(eventtime.Weeks("UTC", 7)),
		"windows of 5 records every 2":        count(eventtime.SlidingCount(5, 2)),
		"windows of 0 records":                count(eventtime.TumblingCount(0)),
		"neither WithUpdates":                 count(eventtime.TumblingCount(2), eventtime.WithUpdates()),
		"give Assign WithLateRecords":         count(minutes, eventtime.WithAllowedLateness(time.Second)),
		"WithAllowedLateness is -1s":          count(minutes, eventtime.WithAllowedLateness(-time.Second)),
		"give the job WithCheckpoint":         func(in *input) { countTens(in, eventtime.WithOpenEnd()) },
		"would count both": func(in *input) {
			corrected := eventtime.Count(timed(in, lenient), click.user, minutes, eventtime.WithAllowedLateness(time.Minute))
			texts(eventtime.Count(corrected.Filter(func(counted) bool { return true }), eventtime.All, minutes))
		},
		"read those with eventtime.Late": func(in *input) {
			_, aside := eventtime.Assign(in, click.time, lenient)
			streamtest.Record(aside.Late())
		},
		"as Assign sets them aside": func(in *input) {
			clicks := timed(in)
			streamtest.Record(eventtime.Late(clicks, eventtime.Count(clicks, click.user, minutes)))
		},
		"give the very stream": func(in *input) {
			clicks := timed(in, lenient)
			streamtest.Record(eventtime.Late(clicks, eventtime.Count(clicks.Union(), click.user, minutes)))
		},
		"sets no record aside": func(in *input) {
			clicks := timed(in, lenient)
			streamtest.Record(eventtime.Late(clicks, clicks.Union()))
		},
		"Seconds, of type int64, cannot be merged": func(in *input) {
			texts(eventtime.Summarize(timed(in), click.user, minutes, func(*struct{ Seconds int64 }, click) {}))
		},
		"SideOutput is in use already":  process(func(*visits) {}, eventtime.WithSideOutput(&twice), eventtime.WithSideOutput(&twice)),
		"not given with WithSideOutput": process(func(k *visits) { foreign.Emit(k, 1) }),
		"which is no event time":        process(func(k *visits) { k.EmitAt(time.Time{}, "") }),
		"would never end":               process(func(k *visits) { k.SetEventTimer("now", k.Time()) }, eventtime.WithTimeOrder()),
	} {
		p := streamtest.New(time.Second)
		build(streamtest.Batches(p, ann(1, 2)))
		err := errors.Join(p.Advance(1), p.Close())
		require.ErrorContains(t, err, cause)
		require.ErrorContains(t, err, "_test.go:", "the user's line")
	}
}
