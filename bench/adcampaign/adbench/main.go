//go:build linux

// Command adbench runs the ad campaign job on engines as black boxes, checks their results, and reports
// their cost and latency. ../README.md gives the contract that an engine follows.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"
)

var (
	kafkaAt     = flag.String("kafka", os.Getenv("MILLRACE_KAFKA"), "`address` of the broker")
	events      = flag.Int("events", 5_000_000, "events in the backlog that is measured")
	warmup      = flag.Int("warmup", 2_000_000, "events in the backlog before it; the trial of latency gets half as many")
	commit      = flag.Duration("commit", time.Second, "interval of checkpoints and commits on a backlog")
	rate        = flag.Int("rate", 20_000, "events a second in the trial of latency; 0 leaves that out")
	duration    = flag.Duration("duration", 14*time.Second, "how long latency is measured, after half as long at that rate")
	quickCommit = flag.Duration("latency-commit", 100*time.Millisecond, "interval of checkpoints and commits at the fixed rate")
	timeout     = flag.Duration("timeout", 5*time.Minute, "how long one trial may take")
)

type engine struct{ name, command string }

func main() {
	log.SetFlags(0)
	var engines []engine
	flag.Func("engine", "`name=command` of an engine, run by sh with its five arguments appended (repeatable)", func(s string) error {
		name, command, _ := strings.Cut(s, "=")
		if name == "" || command == "" {
			return errors.New("want name=command")
		}
		engines = append(engines, engine{name, command})
		return nil
	})
	flag.Parse()
	if len(engines) == 0 || *kafkaAt == "" || flag.NArg() > 0 || *events < 100 || *rate < 0 {
		log.Fatal("give -kafka, at least one -engine, and 100 events or more; see adbench -h")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	table, failed := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0), false
	fmt.Fprintln(table, "engine\tmillion events/CPU s\tmillion events/s\tpeak MB\tp50 ms\tp99 ms")
	for _, e := range engines {
		row, err := measure(ctx, e.command)
		if err != nil {
			log.Printf("%s: %v", e.name, err)
			row, failed = "FAILED\t\t\t\t", true
		}
		fmt.Fprintf(table, "%s\t%s\n", e.name, row)
	}
	if table.Flush() != nil || failed {
		os.Exit(1)
	}
}

// measure returns the figures of an engine's row.
func measure(ctx context.Context, command string) (string, error) {
	c, err := measureCost(ctx, command)
	if err != nil {
		return "", err
	}
	millions := float64(c.events) / 1e6
	row := fmt.Sprintf("%.2f\t%.2f\t%d", millions/c.cpu.Seconds(), millions/c.wall.Seconds(), c.peak/1e6)
	if *rate == 0 {
		return row + "\t-\t-", nil
	}
	latencies, err := measureLatency(ctx, command)
	if err != nil {
		return "", err
	}
	percentile := func(p int) int64 { return latencies[len(latencies)*p/100].Milliseconds() }
	return fmt.Sprintf("%s\t%d\t%d", row, percentile(50), percentile(99)), nil
}
