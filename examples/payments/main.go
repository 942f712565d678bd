// Command payments matches orders with the payments that follow within 15 minutes, and prints the unpaid.
//
//	payments [-lateness 1m] [-batch 1s] [-follow] [-checkpoint DIR] [-ui ADDR] ORDERS PAYMENTS
//
// Both files have lines like {"order":"A17","time":"2026-01-02T15:04:05Z"}. For each order with no
// payment it prints "order<TAB>time". Without -follow it reads the files at full speed and ends.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/eventtime"
	"github.com/millrace/millrace/examples/internal/dashboard"
	"github.com/millrace/millrace/rdd"
)

var (
	lateness   = flag.Duration("lateness", time.Minute, "how far out of order a line may be")
	batch      = flag.Duration("batch", time.Second, "batch interval")
	follow     = flag.Bool("follow", false, "wait for more lines, and follow the files when they are rotated")
	checkpoint = flag.String("checkpoint", "", "`directory` from which a later run goes on")
)

const grace = 15 * time.Minute

// event is an order or a payment.
type event struct {
	Order string    `json:"order"`
	Time  time.Time `json:"time"`
}

func (e event) order() string   { return e.Order }
func (e event) time() time.Time { return e.Time }

func parse(line string) (e event, err error) {
	err = json.Unmarshal([]byte(line), &e)
	if err == nil && (e.Order == "" || e.Time.IsZero()) {
		err = errors.New(`no "order" or no "time"`)
	}
	if err != nil {
		return e, fmt.Errorf("%.200q: %w", line, err)
	}
	return e, nil
}

// events parses lines. A bad one ends the job, as a payment that was skipped would make an order look unpaid.
func events(name string, lines *dstream.DStream[string]) *eventtime.Stream[event] {
	lines = lines.Named(name + " file").Filter(func(line string) bool { return strings.TrimSpace(line) != "" })
	parsed, _ := dstream.TryMap(lines, parse, dstream.Fail)
	timed, _ := eventtime.Assign(parsed.Named("parsed "+name), event.time, eventtime.WithLateness(*lateness), eventtime.WithLateRecords())
	return timed.Named(name)
}

func unpaid(orders, payments *dstream.DStream[string]) *dstream.DStream[event] {
	type match = dstream.Joined[event, dstream.Optional[event]]
	matches := eventtime.LeftOuterJoin(events("orders", orders), events("payments", payments), event.order, event.order, 0, grace)
	return dstream.Map(matches.Records().Filter(func(m match) bool { return !m.Right.Valid }), func(m match) event { return m.Left })
}

func report(ctx context.Context, orders *rdd.RDD[event], _ time.Time) error {
	for e, err := range orders.SortFunc(func(a, b event) int { return a.Time.Compare(b.Time) }).All(ctx) {
		if err != nil {
			return err
		}
		fmt.Printf("%s\t%s\n", e.Order, e.Time.UTC().Format(time.RFC3339))
	}
	return nil
}

func main() {
	log.SetFlags(0)
	flag.Parse()
	if flag.NArg() != 2 {
		log.Fatal("usage: payments [flags] ORDERS PAYMENTS")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	var options []dstream.Option
	if *checkpoint != "" {
		options = append(options, dstream.WithCheckpoint(*checkpoint))
	}
	job, read := dstream.NewContext(*batch, options...), dstream.ReadFile
	if *follow {
		read = dstream.TailFile
	}
	unpaid(read(job, flag.Arg(0)), read(job, flag.Arg(1))).ForeachRDD(report)
	if err := dashboard.Run(ctx, job); err != nil {
		log.Fatal(err)
	}
	if stats := job.Stats(); stats.Late+stats.Rejected > 0 {
		log.Printf("left out: %d late lines, and %d that are too long or dated too far ahead", stats.Late, stats.Rejected)
	}
}
