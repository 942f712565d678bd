package diskstate_test

import (
	"context"
	"log"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/diskstate"
)

func ExampleWith() {
	job := dstream.NewContext(time.Second, dstream.WithCheckpoint("checkpoint"), diskstate.With("state", 64<<20))
	counts := dstream.CountByValue(dstream.TextFiles(job, "in"))
	totals, _ := dstream.MapWithState(counts, func(line string, count int, state *dstream.State[int]) (dstream.Pair[string, int], bool) {
		total, _ := state.Get()
		state.Update(total + count)
		return dstream.KV(line, total+count), true
	})
	totals.Print(10)
	if err := job.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
}
