package dstream_test

import (
	"fmt"
	"log"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
)

func ExampleUpdateStateWithKey() {
	p := streamtest.New(time.Second)
	visits := dstream.CountByValue(streamtest.Batches(p, []string{"ann"}, []string{"bob"}))
	states, _ := dstream.UpdateStateWithKey(visits, func(batch time.Time, user string, counts []int, _ string, _ bool) (string, bool) {
		return fmt.Sprintf("%s has %d at %d", user, len(counts), batch.Unix()), true
	})
	streamtest.Print(states)
	if err := p.Run(2); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 1s: [(ann,ann has 1 at 1)]
	// 2s: [(ann,ann has 0 at 2) (bob,bob has 1 at 2)]
}
