// Command windowcount counts a log's "2026-01-02T15:04:05Z key" lines by key and minute, exactly once.
package main

import (
	"context"
	"log"
	"strings"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/eventtime"
)

func main() {
	job := dstream.NewContext(time.Second, dstream.WithCheckpoint("checkpoint"))
	rows := dstream.Map(dstream.TailFile(job, "events.log"), strings.Fields).Filter(func(row []string) bool { return len(row) > 1 })
	events, _ := eventtime.Assign(rows, func(row []string) time.Time {
		at, _ := time.Parse(time.RFC3339, row[0]) // a zero time is rejected, logged and counted
		return at
	}, eventtime.WithLateness(10*time.Second), eventtime.WithLateRecords())
	counts := eventtime.Count(events, func(row []string) string { return row[1] }, eventtime.Tumbling(time.Minute))
	counts.Records().WriteTo(dstream.JSONSink[eventtime.Result[string, int]]("counts"))
	if err := job.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
}
