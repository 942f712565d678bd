package dstream_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
)

// archive is a source with one partition, whose positions are row numbers.
type archive []string

func (a archive) Read(ctx context.Context, feed *dstream.Feed[string, int]) error {
	if node, _ := feed.Node(); node != 0 { // on a cluster, the first node reads it all
		feed.SetLags(nil)
		return nil
	}
	feed.SetLags(map[string]int64{"rows": 1})
	for row := feed.Positions()["rows"]; row < len(a); row++ {
		span := dstream.Span[int]{Partition: "rows", From: row, To: row + 1}
		if err := feed.Emit(ctx, span, a[span.From:span.To], int64(len(a)-span.To)); err != nil {
			return err
		}
	}
	return nil // the input has ended
}

func (a archive) Reread(_ context.Context, span dstream.Span[int]) ([]string, error) {
	return a[span.From:span.To], nil
}

func ExampleFromSource() {
	job := dstream.NewContext(time.Second)
	got := streamtest.Record(dstream.FromSource(job, archive{"a", "b", "c"}))
	if err := job.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
	fmt.Println(got.Records())
	// Output: [a b c]
}
