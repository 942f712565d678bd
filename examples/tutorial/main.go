// Command tutorial is the program of docs/tutorial.md after its last step. It counts the pages that are
// posted to localhost:8080, keeps its files in the working directory, and has a dashboard on localhost:8081.
package main

import (
	"context"
	"log"
	"os"
	"os/signal"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/monitor"
)

// Views is a page, and how often it was viewed.
type Views = dstream.Pair[string, int]

func count(pages *dstream.DStream[string]) *dstream.DStream[Views] {
	return dstream.CountByValueAndWindow(pages, 30*time.Second, 10*time.Second)
}

func run(ctx context.Context) error {
	job := dstream.NewContext(time.Second, dstream.WithCheckpoint("checkpoint"))
	pages := dstream.HTTPText(job, "localhost:8080")
	count(pages).WriteTo(dstream.TextSink[Views]("out"))

	dashboard, err := monitor.Serve(job, "localhost:8081")
	if err != nil {
		return err
	}
	defer dashboard.Close()
	return job.Run(ctx)
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}
