package table_test

import (
	"cmp"
	"fmt"
	"log"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/dstream/table"
)

// Each click gets the tier that its customer has in that batch.
func ExampleJoinStream() {
	type customer struct{ Name, Tier string }
	p := streamtest.New(time.Second)
	updates := streamtest.Batches(p, []customer{{"ann", "free"}}, []customer{{"ann", "gold"}})
	clicks := streamtest.Batches(p, []string{"ann", "bob"}, []string{"ann"})

	customers := table.Latest(updates, func(c customer) string { return c.Name })
	streamtest.Print(table.JoinStream(clicks, customers, func(name string) string { return name }))

	if err := p.Run(2); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 1s: [(ann,{ann free})]
	// 2s: [(ann,{ann gold})]
}

// Revenue by region stays right when a customer moves, and when an order is cancelled.
func ExampleAggregate() {
	type order struct {
		Customer string
		Cents    int
	}
	type sale = dstream.Joined[order, string]
	p := streamtest.New(time.Second)
	orders := table.From(streamtest.Batches(p,
		[]dstream.Change[int, order]{{Key: 1, Value: order{"ann", 500}}, {Key: 2, Value: order{"bob", 70}}},
		nil,
		[]dstream.Change[int, order]{{Key: 1, Op: dstream.Delete}}))
	regions := table.From(streamtest.Batches(p,
		[]dstream.Change[string, string]{{Key: "ann", Value: "north"}, {Key: "bob", Value: "south"}},
		[]dstream.Change[string, string]{{Key: "ann", Value: "south"}}))

	sales := table.JoinForeignKey(orders, regions, func(_ int, o order) string { return o.Customer })
	revenue := table.Aggregate(sales, func(_ int, s sale) string { return s.Right },
		func(sum int, s sale) int { return sum + s.Left.Cents },
		func(sum int, s sale) int { return sum - s.Left.Cents })
	streamtest.Print(revenue.Changes())

	if err := p.Run(3); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 1s: [north=500 south=70]
	// 2s: [-north south=570]
	// 3s: [south=70]
}

// The two players with the most points. A batch that does not change them puts out nothing.
func ExampleTopN() {
	type score = dstream.Pair[string, int]
	p := streamtest.New(time.Second)
	scores := streamtest.Batches(p,
		[]score{dstream.KV("ann", 5), dstream.KV("bob", 4), dstream.KV("cy", 1)},
		[]score{dstream.KV("cy", 1)},
		[]score{dstream.KV("ann", -4)})

	points := table.Fold(scores, func(s score) string { return s.Key }, func(sum int, s score) int { return sum + s.Value })
	best := table.TopN(points, func(string, int) string { return "all" }, 2, func(a, b int) int { return cmp.Compare(b, a) })
	streamtest.Print(best.Changes())

	if err := p.Run(3); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 1s: [all=[(ann,5) (bob,4)]]
	// 2s: []
	// 3s: [all=[(bob,4) (cy,2)]]
}

// Every worker sees a new limit from the same batch on.
func ExampleBroadcast() {
	p := streamtest.New(time.Second)
	limits := streamtest.Batches(p, []int{500}, []int{100})
	payments := streamtest.Batches(p, []int{200, 900}, []int{200})

	limit := table.Broadcast(limits, func(_, newest int) int { return newest })
	alerts := table.Attach(payments, limit).Filter(func(j dstream.Joined[int, int]) bool { return j.Left > j.Right })
	streamtest.Print(alerts)

	if err := p.Run(2); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 1s: [(900,500)]
	// 2s: [(200,100)]
}

func ExampleTable_View() {
	p := streamtest.New(time.Second)
	words := streamtest.Batches(p, []string{"ant", "bee", "ape"})
	view := table.Latest(words, func(word string) string { return word[:1] }).View()
	if err := p.Run(1); err != nil {
		log.Fatal(err)
	}
	fmt.Println(view.Get("a"))
	// Output: ape true
}
