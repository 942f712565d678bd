package dstream_test

import (
	"fmt"
	"log"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/rdd"
)

// runningTotal adds n to the key's state, and puts out the sum.
// purchases has (tea,1) in its first batch, and (tea,2) (ale,5) in its second.
func purchases(p *streamtest.Pipeline) *dstream.DStream[dstream.Pair[string, int]] {
	return streamtest.Batches(p, []dstream.Pair[string, int]{dstream.KV("tea", 1)}, []dstream.Pair[string, int]{dstream.KV("tea", 2), dstream.KV("ale", 5)})
}

func runningTotal(key string, n int, state *dstream.State[int]) (dstream.Pair[string, int], bool) {
	total, _ := state.Get()
	state.Update(total + n)
	return dstream.KV(key, total+n), true
}

func ExampleUpdateStateByKey() {
	p := streamtest.New(time.Second)
	totals, _ := dstream.UpdateStateByKey(purchases(p), func(values []int, total int, _ bool) (int, bool) {
		for _, n := range values {
			total += n
		}
		return total, true
	})
	streamtest.Print(totals)
	if err := p.Run(3); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 1s: [(tea,1)]
	// 2s: [(ale,5) (tea,3)]
	// 3s: [(ale,5) (tea,3)]
}

func ExampleMapWithState() {
	p := streamtest.New(time.Second)
	totals, _ := dstream.MapWithState(purchases(p), runningTotal)
	streamtest.Print(totals)
	if err := p.Run(3); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 1s: [(tea,1)]
	// 2s: [(ale,5) (tea,3)]
	// 3s: []
}

func ExampleWithStateTimeout() {
	p := streamtest.New(time.Second)
	gone, _ := dstream.MapWithState(streamtest.Batches(p, []dstream.Pair[string, int]{dstream.KV("ale", 7), dstream.KV("gin", 8)}), func(key string, n int, state *dstream.State[int]) (string, bool) {
		state.Update(n)
		return key + " timed out", state.TimingOut()
	}, dstream.WithStateTimeout(time.Second))
	streamtest.Print(gone)
	if err := p.Run(3); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 1s: []
	// 2s: []
	// 3s: [ale timed out gin timed out]
}

func ExampleKeyedState_SetInitial() {
	p := streamtest.New(time.Second)
	totals, state := dstream.MapWithState(purchases(p), runningTotal)
	state.SetInitial(rdd.FromSlice([]dstream.Pair[string, int]{dstream.KV("tea", 100)}))
	streamtest.Print(totals)
	if err := p.Run(1); err != nil {
		log.Fatal(err)
	}
	// Output: 1s: [(tea,101)]
}

func ExampleKeyedState_Snapshots() {
	p := streamtest.New(time.Second)
	_, state := dstream.MapWithState(streamtest.Batches(p, []dstream.Pair[string, int]{dstream.KV("ale", 1), dstream.KV("tea", 2), dstream.KV("tea", 3)}), runningTotal)
	streamtest.Print(state.Snapshots())
	if err := p.Run(2); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 1s: [(ale,1) (tea,5)]
	// 2s: [(ale,1) (tea,5)]
}

func ExampleKeyedState_View() {
	p := streamtest.New(time.Second)
	_, state := dstream.MapWithState(purchases(p), runningTotal)
	view := state.View()
	if err := p.Run(2); err != nil {
		log.Fatal(err)
	}
	fmt.Println(view.Get("tea"))
	// Output: 3 true
}
