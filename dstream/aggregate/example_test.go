package aggregate_test

import (
	"fmt"
	"log"
	"time"

	"github.com/millrace/millrace/dstream/aggregate"
	"github.com/millrace/millrace/dstream/eventtime"
	"github.com/millrace/millrace/dstream/streamtest"
)

// Four figures for each route and minute, in one pass.
func Example() {
	type request struct {
		Route, User string
		Time        time.Time
		Bytes       int
		Millis      float64
	}
	p := streamtest.New(time.Second)
	requests, _ := eventtime.Assign(streamtest.Batches(p, []request{
		{"/pay", "ann", time.Unix(1, 0), 100, 10},
		{"/pay", "bob", time.Unix(2, 0), 200, 30},
		{"/pay", "ann", time.Unix(3, 0), 300, 20},
	}), func(r request) time.Time { return r.Time })

	type traffic struct {
		Bytes   aggregate.Sum[int]
		Users   aggregate.ApproxDistinct
		Latency aggregate.Quantiles
		Slowest aggregate.Top[string, float64]
	}
	minutes := eventtime.Summarize(requests, func(r request) string { return r.Route }, eventtime.Tumbling(time.Minute),
		func(t *traffic, r request) {
			t.Bytes.Add(r.Bytes)
			t.Users.Add(r.User)
			t.Latency.Add(r.Millis)
			t.Slowest.Add(2, r.User, r.Millis)
		})

	streamtest.Print(eventtime.Map(minutes, func(r eventtime.Result[string, traffic]) string {
		t := r.Value
		return fmt.Sprintf("%s: %d bytes, %d users, p99 %.0f ms, slowest %v", r.Key, t.Bytes.Value, t.Users.Count(), t.Latency.At(0.99), t.Slowest.Best)
	}).Records())
	if err := p.Start(); err != nil {
		log.Fatal(err)
	}
	if err := p.Close(); err != nil {
		log.Fatal(err)
	}
	// Output: 1s: [/pay: 600 bytes, 2 users, p99 30 ms, slowest [{bob 30} {ann 20}]]
}
