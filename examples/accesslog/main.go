// Command accesslog counts an nginx log's requests and server errors, by path and by the time in the log.
//
//	accesslog [-window 1m] [-lateness 10s] [-batch 1s] [-p99] [-follow] [-checkpoint DIR] [-postgres URL] FILE
//
// As each window closes it prints "start<TAB>path<TAB>requests<TAB>5xx responses". -p99 adds a column
// with the 99th percentile of the responses' bytes, to within 1%. A line is late only if its window has
// closed. Malformed and late lines are counted on standard error.
//
// Without -follow it reads the file at full speed and ends.
// With -postgres it also adds the windows into the table route_windows, which it creates.
package main

import (
	"bufio"
	"cmp"
	"context"
	"flag"
	"fmt"
	"log"
	"math"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/aggregate"
	"github.com/millrace/millrace/dstream/eventtime"
	"github.com/millrace/millrace/examples/internal/dashboard"
	"github.com/millrace/millrace/rdd"
)

var (
	window     = flag.Duration("window", time.Minute, "length of a window")
	lateness   = flag.Duration("lateness", 10*time.Second, "how long a window stays open after its end")
	batch      = flag.Duration("batch", time.Second, "batch interval")
	p99        = flag.Bool("p99", false, "add the 99th percentile of the responses' bytes")
	follow     = flag.Bool("follow", false, "wait for more lines, and follow the log when it is rotated")
	checkpoint = flag.String("checkpoint", "", "`directory` from which a later run goes on")
	database   = flag.String("postgres", "", "`URL` of a database in which to add up the windows; exactly once with -checkpoint")
)

func main() {
	log.SetFlags(0)
	flag.Usage = func() {
		log.Print("usage: accesslog [flags] FILE")
		flag.PrintDefaults()
	}
	flag.Parse()
	if flag.NArg() != 1 {
		log.Printf("give one file, after the flags; got %q", flag.Args())
		flag.Usage()
		os.Exit(2)
	}
	if err := run(flag.Arg(0)); err != nil {
		log.Fatal(err)
	}
}

func run(path string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the process at once

	var options []dstream.Option
	if *checkpoint != "" {
		options = append(options, dstream.WithCheckpoint(*checkpoint))
	}
	job := dstream.NewContext(*batch, options...)
	read := dstream.ReadFile
	if *follow {
		read = dstream.TailFile
	}
	lines := read(job, path).Filter(func(line string) bool { return strings.TrimSpace(line) != "" })
	parsed, malformed := dstream.TryMap(lines, parse, dstream.DeadLetter)
	requests, _ := eventtime.Assign(parsed, func(r request) time.Time { return r.time },
		eventtime.WithLateness(*lateness), eventtime.WithLateRecords())
	windows := eventtime.Aggregate(requests, func(r request) string { return r.path }, eventtime.Tumbling(*window),
		(*tally).add, (*tally).merge, func(t *tally) tally { return *t })
	rows := windows.Records()

	if *database != "" {
		rows.WriteTo(table(*database))
	}
	rows.ForeachRDD(printRows)
	malformed.ForeachRDD(warn("malformed", func(r dstream.Rejected[string]) string { return fmt.Sprintf("%s: %.200q", r.Reason, r.Record) }))
	eventtime.Late(requests, windows).ForeachRDD(warn("late", request.String))
	if err := dashboard.Run(ctx, job); err != nil {
		return err
	}
	stats := job.Stats()
	log.Printf("in all: %d malformed, %d late", stats.Rejected, stats.Late)
	return nil
}

// tally is what is counted for one path in one window. A checkpoint stores only exported fields.
type tally struct {
	Requests, Errors int64
	Bytes            aggregate.Quantiles // empty without -p99
}

func (t *tally) add(r request) {
	t.Requests++
	if r.status/100 == 5 {
		t.Errors++
	}
	if *p99 {
		t.Bytes.Add(float64(r.bytes))
	}
}

func (t *tally) merge(other *tally) {
	t.Requests += other.Requests
	t.Errors += other.Errors
	t.Bytes.Merge(&other.Bytes)
}

// p99 returns the percentile, or nil if a run without -p99 has counted some of the window.
func (t *tally) p99() *float64 {
	if t.Bytes.Count() != t.Requests {
		return nil
	}
	return new(math.Round(t.Bytes.At(0.99)))
}

type row = eventtime.Result[string, tally]

func printRows(ctx context.Context, batch *rdd.RDD[row], _ time.Time) error {
	rows, err := batch.Collect(ctx)
	if err != nil {
		return err
	}
	slices.SortFunc(rows, func(a, b row) int { return cmp.Or(a.Start.Compare(b.Start), cmp.Compare(a.Key, b.Key)) })
	out := bufio.NewWriter(os.Stdout)
	for _, r := range rows {
		fmt.Fprintf(out, "%s\t%s\t%d\t%d", r.Start.Format(time.RFC3339Nano), r.Key, r.Value.Requests, r.Value.Errors)
		switch bytes := r.Value.p99(); {
		case !*p99:
			fmt.Fprintln(out)
		case bytes == nil:
			fmt.Fprintln(out, "\t-")
		default:
			fmt.Fprintf(out, "\t%.0f\n", *bytes)
		}
	}
	return out.Flush()
}

// warn returns an output that logs how many lines a batch has skipped, and the first of them.
func warn[T any](why string, describe func(T) string) func(context.Context, *rdd.RDD[T], time.Time) error {
	return func(ctx context.Context, batch *rdd.RDD[T], _ time.Time) error {
		skipped, err := batch.Collect(ctx)
		if len(skipped) > 0 {
			log.Printf("skipped %d %s, the first: %s", len(skipped), why, describe(skipped[0]))
		}
		return err
	}
}
