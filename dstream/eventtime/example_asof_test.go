package eventtime_test

import (
	"log"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/eventtime"
	"github.com/millrace/millrace/dstream/streamtest"
)

// Each order gets the rate of its own time, though both rates came before it.
func ExampleJoinAsOf() {
	type quote struct {
		Second, Number int64
		Currency       string
	}
	when := func(q quote) time.Time { return time.Unix(q.Second, 0) }
	p := streamtest.New(time.Second)
	orders, _ := eventtime.Assign(streamtest.Batches(p, nil, []quote{{15, 100, "EUR"}}), when)
	rates, _ := eventtime.Assign(streamtest.Batches(p, []quote{{10, 7, "EUR"}, {20, 8, "EUR"}}), when, eventtime.WithLateRecords())

	history := eventtime.Map(rates, func(q quote) dstream.Change[string, int64] {
		return dstream.Change[string, int64]{Key: q.Currency, Value: q.Number}
	})
	priced := eventtime.JoinAsOf(orders, history, func(q quote) string { return q.Currency })
	streamtest.Print(priced.Records())

	if err := p.Run(2); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 1s: []
	// 2s: [({15 100 EUR},7)]
}
