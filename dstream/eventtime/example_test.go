package eventtime_test

import (
	"fmt"
	"log"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/eventtime"
	"github.com/millrace/millrace/dstream/streamtest"
)

// click is something that a user did, so many seconds after the Unix epoch.
type click struct {
	User   string
	Second int64
}

func (c click) time() time.Time { return time.Unix(c.Second, 0) }
func (c click) user() string    { return c.User }

// show prints each batch's windows as user[start,end)=value, in seconds.
func show[V any](results *eventtime.Stream[eventtime.Result[string, V]]) {
	streamtest.Print(dstream.Map(results.Records(), func(r eventtime.Result[string, V]) string {
		return fmt.Sprintf("%s[%d,%d)=%v", r.Key, r.Start.Unix(), r.End.Unix(), r.Value)
	}))
}

// play runs so many batches, and then the last one, in which the input ends.
func play(p *streamtest.Pipeline, batches int) {
	if err := p.Advance(batches); err != nil {
		log.Fatal(err)
	}
	if err := p.Close(); err != nil {
		log.Fatal(err)
	}
}

func Example() {
	p := streamtest.New(time.Second)
	input := streamtest.Batches(p,
		[]click{{"ann", 1}, {"bob", 4}, {"ann", 12}}, // the watermark moves to 7
		[]click{{"ann", 8}, {"bob", 15}},             // to 10, which closes the first window
	)
	clicks, _ := eventtime.Assign(input, click.time, eventtime.WithLateness(5*time.Second), eventtime.WithLateRecords())
	show(eventtime.Count(clicks, click.user, eventtime.Tumbling(10*time.Second)))
	play(p, 2)
	// Output:
	// 1s: []
	// 2s: [ann[0,10)=2 bob[0,10)=1]
	// 3s: [ann[10,20)=1 bob[10,20)=1]
}

func ExampleSetAside_Late() {
	p := streamtest.New(time.Second)
	input := streamtest.Batches(p, []click{{"ann", 20}}, []click{{"bob", 14}, {"bob", 15}})
	_, aside := eventtime.Assign(input, click.time, eventtime.WithLateness(5*time.Second))
	streamtest.Print(aside.Late())
	play(p, 1)
	// Output:
	// 1s: []
	// 2s: [{bob 14}]
}

func ExampleSessions() {
	p := streamtest.New(time.Second)
	input := streamtest.Batches(p,
		[]click{{"ann", 0}, {"ann", 50}},   // two sessions
		[]click{{"ann", 25}, {"ann", 200}}, // the first of these joins them
	)
	clicks, _ := eventtime.Assign(input, click.time, eventtime.WithLateness(time.Minute))
	show(eventtime.Count(clicks, click.user, eventtime.Sessions(30*time.Second)))
	play(p, 2)
	// Output:
	// 1s: []
	// 2s: [ann[0,80)=3]
	// 3s: [ann[200,230)=1]
}

func ExampleWithUpdates() {
	p := streamtest.New(time.Second)
	clicks, _ := eventtime.Assign(streamtest.Batches(p, []click{{"ann", 1}}, []click{{"ann", 2}}), click.time)
	show(eventtime.Count(clicks, click.user, eventtime.Tumbling(time.Minute), eventtime.WithUpdates()))
	play(p, 2)
	// Output:
	// 1s: [ann[0,60)=1]
	// 2s: [ann[0,60)=2]
	// 3s: [ann[0,60)=2]
}

type request struct {
	Route  string
	Second int64
	Failed bool
}

type outcomes struct{ All, Failed int }

func (o *outcomes) add(r request) {
	o.All++
	if r.Failed {
		o.Failed++
	}
}

func (o *outcomes) merge(other *outcomes) { o.All, o.Failed = o.All+other.All, o.Failed+other.Failed }
func (o *outcomes) errorRate() float64    { return float64(o.Failed) / float64(o.All) }

func ExampleAggregate() {
	p := streamtest.New(time.Second)
	input := streamtest.Batches(p, []request{{"/pay", 21, true}, {"/pay", 35, false}})
	requests, _ := eventtime.Assign(input, func(r request) time.Time { return time.Unix(r.Second, 0) })
	rates := eventtime.Aggregate(requests, func(r request) string { return r.Route },
		eventtime.Sliding(20*time.Second, 10*time.Second), (*outcomes).add, (*outcomes).merge, (*outcomes).errorRate)
	show(rates)
	play(p, 1)
	// Output:
	// 1s: [/pay[10,30)=1]
	// 2s: [/pay[20,40)=0.5 /pay[30,50)=0]
}

func ExampleReduce() {
	p := streamtest.New(time.Second)
	clicks, _ := eventtime.Assign(streamtest.Batches(p, []click{{"ann", 7}, {"ann", 3}}), click.time)
	show(eventtime.Reduce(clicks, click.user, eventtime.Tumbling(time.Minute), func(a, b click) click {
		return click{a.User, min(a.Second, b.Second)}
	}))
	play(p, 0)
	// Output:
	// 1s: [ann[0,60)={ann 3}]
}

func ExampleDeduplicate() {
	p := streamtest.New(time.Second)
	input := streamtest.Batches(p, []click{{"ann", 0}, {"ann", 1}}, []click{{"ann", 59}, {"ann", 60}})
	clicks, _ := eventtime.Assign(input, click.time)
	streamtest.Print(eventtime.Deduplicate(clicks, click.user, time.Minute).Records())
	play(p, 1)
	// Output:
	// 1s: [{ann 0}]
	// 2s: [{ann 60}]
}

func ExampleLeftOuterJoin() {
	p := streamtest.New(time.Second)
	views, _ := eventtime.Assign(streamtest.Batches(p, []click{{"ann", 0}, {"bob", 5}}), click.time)
	buys, _ := eventtime.Assign(streamtest.Batches(p, []click{{"ann", 30}, {"bob", 90}}), click.time)
	joined := eventtime.LeftOuterJoin(views, buys, click.user, click.user, 0, time.Minute)
	streamtest.Print(dstream.Map(joined.Records(), func(j dstream.Joined[click, dstream.Optional[click]]) string {
		return fmt.Sprintf("%s bought: %v", j.Left.User, j.Right.Valid)
	}))
	play(p, 1)
	// Output:
	// 1s: [ann bought: true]
	// 2s: [bob bought: false]
}

// An alert for a user who has been silent for 90 seconds, also when all are.
func ExampleProcess() {
	p := streamtest.New(time.Minute)
	input := streamtest.Batches(p, []click{{"ann", 50}, {"bob", 55}}, []click{{"ann", 110}})
	clicks, _ := eventtime.Assign(input, click.time, eventtime.WithIdleTimeout(10*time.Second), eventtime.WithIdleAdvance())
	alerts := eventtime.Process(clicks, click.user,
		func(k *eventtime.Keyed[string, int64, string], c click) {
			k.Update(c.Second)
			k.SetEventTimer("silence", k.Time().Add(90*time.Second))
		},
		func(k *eventtime.Keyed[string, int64, string], _ eventtime.Timer) {
			last, _ := k.Get()
			k.Emit(fmt.Sprintf("%s is silent since %d", k.Key(), last))
			k.Remove()
		}, eventtime.WithTimeOrder())
	streamtest.Print(alerts.Records())
	play(p, 3)
	// Output:
	// 1m0s: []
	// 2m0s: []
	// 3m0s: [bob is silent since 55]
	// 4m0s: [ann is silent since 110]
}

func viewsAndBuys(p *streamtest.Pipeline) (views, buys *eventtime.Stream[click]) {
	views, _ = eventtime.Assign(streamtest.Batches(p, []click{{"ann", 0}, {"bob", 5}}), click.time)
	buys, _ = eventtime.Assign(streamtest.Batches(p, []click{{"ann", 30}, {"bob", 90}}), click.time)
	return views, buys
}

func ExampleJoin() {
	p := streamtest.New(time.Second)
	views, buys := viewsAndBuys(p)
	streamtest.Print(eventtime.Join(views, buys, click.user, click.user, 0, time.Minute).Records())
	play(p, 1)
	// Output:
	// 1s: [({ann 0},{ann 30})]
	// 2s: []
}

func ExampleRightOuterJoin() {
	p := streamtest.New(time.Second)
	views, buys := viewsAndBuys(p)
	streamtest.Print(eventtime.RightOuterJoin(views, buys, click.user, click.user, 0, time.Minute).Records())
	play(p, 1)
	// Output:
	// 1s: [(Some({ann 0}),{ann 30})]
	// 2s: [(None,{bob 90})]
}

func ExampleFullOuterJoin() {
	p := streamtest.New(time.Second)
	views, buys := viewsAndBuys(p)
	streamtest.Print(eventtime.FullOuterJoin(views, buys, click.user, click.user, 0, time.Minute).Records())
	play(p, 1)
	// Output:
	// 1s: [(Some({ann 0}),Some({ann 30}))]
	// 2s: [(None,Some({bob 90})) (Some({bob 5}),None)]
}

func ExampleMap() {
	p := streamtest.New(time.Second)
	views, _ := viewsAndBuys(p)
	streamtest.Print(eventtime.Map(views, click.user).Records())
	play(p, 0)
	// Output: 1s: [ann bob]
}

func ExampleFlatMap() {
	p := streamtest.New(time.Second)
	views, _ := viewsAndBuys(p)
	streamtest.Print(eventtime.FlatMap(views, func(c click) []string { return []string{c.User, "all"} }).Records())
	play(p, 0)
	// Output: 1s: [all all ann bob]
}

func ExampleStream_Filter() {
	p := streamtest.New(time.Second)
	views, _ := viewsAndBuys(p)
	streamtest.Print(views.Filter(func(c click) bool { return c.Second > 0 }).Records())
	play(p, 0)
	// Output: 1s: [{bob 5}]
}
