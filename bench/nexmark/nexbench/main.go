//go:build linux

// Command nexbench runs Nexmark queries on engines as black boxes, checks their rows against the
// models and reports their speed. ../README.md gives the contract that an engine follows.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/millrace/millrace/bench/nexmark"
)

type config struct {
	seed                 uint64
	events, warmup, rate int64
	runs                 int
	checkpoint, timeout  time.Duration
	queries              []int
	engines              []engine
}

type engine struct{ name, command string }

func main() {
	log.SetFlags(0)
	cfg := config{queries: []int{5, 7, 8, 11}}
	flag.Uint64Var(&cfg.seed, "seed", 1, "seed of the events")
	flag.Int64Var(&cfg.events, "events", 60_000_000, "events in the full run")
	flag.Int64Var(&cfg.warmup, "warmup", 15_000_000, "events in the short run, whose cost is taken off the full run's")
	flag.Int64Var(&cfg.rate, "rate", 10_000, "events per second of event time")
	flag.IntVar(&cfg.runs, "runs", 1, "runs of each engine on each query; the table shows medians")
	flag.DurationVar(&cfg.checkpoint, "checkpoint", time.Second, "checkpoint interval, given to engines as $CHECKPOINT_MS")
	flag.DurationVar(&cfg.timeout, "timeout", 10*time.Minute, "how long one run may take")
	flag.Func("queries", "comma-separated `numbers` of the queries (default 5,7,8,11)", cfg.setQueries)
	flag.Func("engine", "`name=command` of an engine, run by sh with its four arguments appended (repeatable)", cfg.addEngine)
	write := flag.String("write", "", "only write the events to this `file`")
	flag.Parse()

	if err := cfg.check(flag.Args(), *write != ""); err != nil {
		log.Printf("%v\nsee nexbench -h", err)
		os.Exit(2)
	}
	if *write != "" {
		if _, err := newInput(cfg, *write, cfg.events); err != nil {
			log.Fatal(err)
		}
		return
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	results, err := runAll(ctx, cfg)
	if err := errors.Join(err, writeTable(os.Stdout, cfg, results)); err != nil {
		log.Fatal(err)
	}
	if slices.ContainsFunc(results, func(r result) bool { return r.err != nil }) {
		os.Exit(1)
	}
}

func (cfg *config) setQueries(list string) error {
	cfg.queries = nil
	for field := range strings.SplitSeq(list, ",") {
		query, err := strconv.Atoi(field)
		if err != nil || nexmark.Models[query] == nil {
			return fmt.Errorf("unknown query %q; use 5, 7, 8 or 11", field)
		}
		cfg.queries = append(cfg.queries, query)
	}
	return nil
}

func (cfg *config) addEngine(s string) error {
	name, command, _ := strings.Cut(s, "=")
	if name == "" || command == "" {
		return errors.New("want name=command")
	}
	cfg.engines = append(cfg.engines, engine{name, command})
	return nil
}

func (cfg *config) check(args []string, writeOnly bool) error {
	switch {
	case len(args) > 0:
		return fmt.Errorf("unexpected argument %q", args[0])
	case cfg.events <= 0 || cfg.rate <= 0:
		return errors.New("-events and -rate must be positive")
	case writeOnly:
		return nil
	case len(cfg.engines) == 0:
		return errors.New("give at least one -engine")
	case cfg.warmup <= 0 || cfg.warmup >= cfg.events:
		return fmt.Errorf("-warmup %d must be positive and less than -events %d", cfg.warmup, cfg.events)
	case cfg.runs <= 0 || cfg.timeout <= 0 || cfg.checkpoint < time.Millisecond:
		return errors.New("-runs and -timeout must be positive, and -checkpoint at least 1ms")
	}
	return nil
}
