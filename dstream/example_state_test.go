package dstream_test

import (
	"fmt"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/rdd"
)

// runningTotal adds n to the key's state, and puts out the sum.
func runningTotal(key string, n int, state *dstream.State[int]) (pair, bool) {
	total, _ := state.Get()
	state.Update(total + n)
	return dstream.KV(key, total+n), true
}

func ExampleUpdateStateByKey() {
	p := streamtest.New(time.Second)
	totals, _ := dstream.UpdateStateByKey(sales(p), func(values []int, total int, _ bool) (int, bool) {
		for _, n := range values {
			total += n
		}
		return total, true
	})
	streamtest.Print(totals)
	play(p, 3)
	// Output:
	// 1s: [(tea,1)]
	// 2s: [(ale,5) (tea,3)]
	// 3s: [(ale,5) (tea,3)]
}

func ExampleMapWithState() {
	p := streamtest.New(time.Second)
	totals, _ := dstream.MapWithState(sales(p), runningTotal)
	streamtest.Print(totals)
	play(p, 3)
	// Output:
	// 1s: [(tea,1)]
	// 2s: [(ale,5) (tea,3)]
	// 3s: []
}

func ExampleWithStateTimeout() {
	p := streamtest.New(time.Second)
	gone, _ := dstream.MapWithState(orders(p), func(key string, n int, state *dstream.State[int]) (string, bool) {
		state.Update(n)
		return key + " timed out", state.TimingOut()
	}, dstream.WithStateTimeout(time.Second))
	streamtest.Print(gone)
	play(p, 3)
	// Output:
	// 1s: []
	// 2s: []
	// 3s: [ale timed out gin timed out]
}

func ExampleKeyedState_SetInitial() {
	p := streamtest.New(time.Second)
	totals, state := dstream.MapWithState(sales(p), runningTotal)
	state.SetInitial(rdd.FromSlice([]pair{dstream.KV("tea", 100)}))
	streamtest.Print(totals)
	play(p, 1)
	// Output: 1s: [(tea,101)]
}

func ExampleKeyedState_Snapshots() {
	p := streamtest.New(time.Second)
	_, state := dstream.MapWithState(stock(p), runningTotal)
	streamtest.Print(state.Snapshots())
	play(p, 2)
	// Output:
	// 1s: [(ale,1) (tea,5)]
	// 2s: [(ale,1) (tea,5)]
}

func ExampleKeyedState_View() {
	p := streamtest.New(time.Second)
	_, state := dstream.MapWithState(sales(p), runningTotal)
	view := state.View()
	play(p, 2)
	fmt.Println(view.Get("tea"))
	// Output: 3 true
}
