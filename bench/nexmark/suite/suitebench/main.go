//go:build linux

// Command suitebench runs Nexmark's queries 0 to 22 on engines as black boxes, checks their rows against
// DuckDB's, and compares the last engine with the best of the others. ../../README.md gives the contract.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/millrace/millrace/bench/nexmark/suite"
)

var (
	dir     = flag.String("dir", "", "`directory` for the input and the right rows, which later runs of the same size use again (required)")
	events  = flag.Int64("events", 2_000_000, "events in the full run")
	warmup  = flag.Int64("warmup", 400_000, "events in the short run, whose cost is taken off the full run's")
	timeout = flag.Duration("timeout", 5*time.Minute, "how long one run may take")
	list    = flag.String("queries", "", "comma-separated `numbers` of the queries; by default all")
)

// eventRate is how many events a second of event time has.
const eventRate = 10_000

func main() {
	log.SetFlags(0)
	var engines []*engine
	flag.Func("engine", "`name=command` of an engine, run by sh (repeatable); with none, only the input is made", func(s string) error {
		name, command, _ := strings.Cut(s, "=")
		if name == "" || command == "" {
			return errors.New("want name=command")
		}
		engines = append(engines, &engine{name: name, command: command})
		return nil
	})
	flag.Parse()
	if err := run(engines); err != nil {
		log.Fatal(err)
	}
}

func run(engines []*engine) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	if *dir == "" || strings.Contains(*dir, " ") || *warmup < 10 || *warmup >= *events || flag.NArg() > 0 {
		return errors.New("give a -dir with no space in it, and a -warmup from 10 to less than -events; see suitebench -h")
	}
	queries, err := chosen(*list)
	if err != nil {
		return err
	}
	in, err := prepare(ctx, queries)
	if err != nil || len(engines) == 0 {
		return err
	}
	for _, e := range engines {
		defer e.stop()
	}
	var rows []row
	var failures error
	for _, query := range queries {
		r := row{query: query, costs: make([]cost, len(engines))}
		for i, e := range engines {
			r.costs[i], err = e.measure(ctx, query, in)
			if err != nil {
				failures = errors.Join(failures, fmt.Errorf("%s, query %d: %w", e.name, query, err))
			}
			log.Printf("%s, query %d: %v, and %v of CPU", e.name, query, r.costs[i].wall.Round(time.Millisecond), r.costs[i].cpu)
		}
		rows = append(rows, r)
		if ctx.Err() != nil {
			break
		}
	}
	return errors.Join(writeTable(os.Stdout, engines, *events-*warmup, rows), failures)
}

func chosen(list string) (queries []int, _ error) {
	if list == "" {
		for query := range suite.Queries {
			queries = append(queries, query)
		}
		return queries, nil
	}
	for field := range strings.SplitSeq(list, ",") {
		query, err := strconv.Atoi(field)
		if err != nil || query < 0 || query >= suite.Queries {
			return nil, fmt.Errorf("unknown query %q; use 0 to %d", field, suite.Queries-1)
		}
		queries = append(queries, query)
	}
	return queries, nil
}

// input is the files of events, from the smallest, and the folder of the largest one's right rows.
type input struct {
	tiny, short, full string
	expected          string
}

// prepare makes what -dir lacks. A file gets its name once it is whole.
func prepare(ctx context.Context, queries []int) (in input, _ error) {
	root, err := filepath.Abs(*dir)
	if err != nil {
		return in, err
	}
	name := func(count int64) string { return filepath.Join(root, fmt.Sprint("events-", count)) }
	in = input{name(*warmup / 10), name(*warmup), name(*events), name(*events) + ".rows"}
	unfinished := filepath.Join(root, "unfinished")
	if err := errors.Join(os.MkdirAll(unfinished, 0o700), os.MkdirAll(in.expected, 0o700)); err != nil {
		return in, err
	}
	for _, count := range []int64{*warmup / 10, *warmup, *events} {
		if exists(name(count)) {
			continue
		}
		file := filepath.Join(unfinished, "events")
		err := suite.WriteInput(file, 1, count, eventRate)
		if err == nil {
			err = errors.Join(os.Rename(suite.SideInput(file), suite.SideInput(name(count))), os.Rename(file, name(count)))
		}
		if err != nil {
			return in, err
		}
	}
	for _, query := range queries {
		if exists(suite.Expected(in.expected, query)) {
			continue
		}
		err := suite.Ask(ctx, in.full, unfinished, query)
		if err == nil {
			err = os.Rename(suite.Expected(unfinished, query), suite.Expected(in.expected, query))
		}
		if err != nil {
			return in, err
		}
	}
	return in, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
