// Command job is the ad campaign job on Millrace, under the contract in ../README.md.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/millrace/millrace/bench/internal/profile"
	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/eventtime"
	"github.com/millrace/millrace/dstream/kafka"
	"github.com/millrace/millrace/dstream/lake/json"
	"github.com/millrace/millrace/dstream/table"
)

type event struct {
	Ad   string `json:"ad_id"`
	Type string `json:"event_type"`
	Time int64  `json:"event_time,string"`
}

type ad struct{ ID, Campaign string }

type view = dstream.Joined[event, ad]

func build(job *dstream.Context, brokers []string, in, out, adsFile string) {
	ads := dstream.Map(dstream.ReadFile(job, adsFile), func(line string) ad {
		id, campaign, _ := strings.Cut(line, ",")
		return ad{id, campaign}
	})
	records := kafka.Source(job, kafka.SourceConfig{Brokers: brokers, Topics: []string{in}})
	events, _ := json.DecodeValues[event](records, func(r kafka.Record) []byte { return r.Value }, dstream.Fail)
	views := table.JoinStream(events.Filter(func(e event) bool { return e.Type == "view" }),
		table.Latest(ads, func(a ad) string { return a.ID }), func(e event) string { return e.Ad })
	timed, _ := eventtime.Assign(views, func(v view) time.Time { return time.UnixMilli(v.Left.Time) })
	counts := eventtime.Count(timed, func(v view) string { return v.Right.Campaign }, eventtime.Tumbling(10*time.Second))
	dstream.Map(counts.Records(), func(c eventtime.Result[string, int]) kafka.Record {
		return kafka.Record{Key: []byte(c.Key), Value: fmt.Appendf(nil, "%d,%d", c.End.UnixMilli(), c.Value)}
	}).WriteTo(kafka.Sink(kafka.SinkConfig{Brokers: brokers, Topic: out}))
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	millis, err := strconv.Atoi(os.Getenv("COMMIT_MS"))
	if err != nil || len(os.Args) != 6 {
		return fmt.Errorf("usage: COMMIT_MS=1000 %s BROKER IN_TOPIC OUT_TOPIC ADS_FILE STATE_DIR", os.Args[0])
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	stopProfile, err := profile.Start()
	if err != nil {
		return err
	}
	defer stopProfile()
	job := dstream.NewContext(time.Duration(millis)*time.Millisecond, dstream.WithCheckpoint(os.Args[5]))
	build(job, os.Args[1:2], os.Args[2], os.Args[3], os.Args[4])
	return job.Run(ctx)
}
