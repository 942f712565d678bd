package eventtime_test

import (
	"fmt"
	"log"
	"strconv"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/aggregate"
	"github.com/millrace/millrace/dstream/eventtime"
	"github.com/millrace/millrace/dstream/streamtest"
)

func ExampleLate() {
	p := streamtest.New(time.Second)
	input := streamtest.Batches(p, []int64{3, 70}, []int64{65, 59}) // 65 is behind the watermark too, but its window is open
	seconds, _ := eventtime.Assign(input, func(s int64) time.Time { return time.Unix(s, 0) }, eventtime.WithLateRecords())
	counts := eventtime.Count(seconds, eventtime.All, eventtime.Tumbling(time.Minute))
	streamtest.Print(eventtime.Late(seconds, counts))
	if err := p.Run(2); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 1s: []
	// 2s: [59]
}

// Deduplication by the job's clock, for records that carry no time.
func ExampleAssignBatchTime() {
	p := streamtest.New(time.Minute)
	ids := streamtest.Batches(p, []string{"a", "a"}, []string{"a", "b"}, []string{"a", "b"})
	unique := eventtime.Deduplicate(eventtime.AssignBatchTime(ids), func(id string) string { return id }, 2*time.Minute)
	streamtest.Print(unique.Records())
	if err := p.Run(3); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 1m0s: [a]
	// 2m0s: [b]
	// 3m0s: [a]
}

// The sum of the last four numbers, after every second one.
func ExampleSlidingCount() {
	p := streamtest.New(time.Second)
	numbers := eventtime.AssignBatchTime(streamtest.Batches(p, []int{1, 2, 3}, []int{4, 5, 6}))
	sums := eventtime.Summarize(numbers, eventtime.All, eventtime.SlidingCount(4, 2), (*aggregate.Sum[int]).Add)
	streamtest.Print(eventtime.Map(sums, func(r eventtime.Result[string, aggregate.Sum[int]]) int { return r.Value.Value }).Records())
	if err := p.Run(2); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 1s: [3]
	// 2s: [10 18]
}

func ExampleSideOutput() {
	p := streamtest.New(time.Second)
	amounts := eventtime.AssignBatchTime(streamtest.Batches(p, []int{5, -9, 2}))
	var refused eventtime.SideOutput[string]
	balances := eventtime.Process(amounts, eventtime.All, func(k *eventtime.Keyed[string, int, int], amount int) {
		balance, _ := k.Get()
		if balance+amount < 0 {
			refused.Emit(k, fmt.Sprintf("%d is more than %d", -amount, balance))
			return
		}
		k.Update(balance + amount)
		k.Emit(balance + amount)
	}, nil, eventtime.WithSideOutput(&refused))
	streamtest.Print(balances.Records())
	streamtest.Print(refused.Stream().Records())
	if err := p.Run(1); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 1s: [5 7]
	// 1s: [9 is more than 5]
}

func ExampleTryMap() {
	p := streamtest.New(time.Second)
	lines := eventtime.AssignBatchTime(streamtest.Batches(p, []string{"7", "x"}))
	numbers, bad := eventtime.TryMap(lines, strconv.Atoi, dstream.DeadLetter)
	streamtest.Print(eventtime.TimedRecords(numbers))
	streamtest.Print(bad)
	if err := p.Run(1); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 1s: [{1970-01-01 00:00:01 +0000 UTC 7}]
	// 1s: [{x strconv.Atoi: parsing "x": invalid syntax}]
}
