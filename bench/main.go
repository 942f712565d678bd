//go:build linux

// Command streambench measures streaming word counts as black boxes and checks
// their results. README.md gives the contract that an engine follows.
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
)

// config holds the settings that all engines in one invocation share.
type config struct {
	Mode      string        `json:"mode"`
	Batch     time.Duration `json:"batch_ns"`
	Warmup    time.Duration `json:"warmup_ns"`
	Duration  time.Duration `json:"duration_ns"`
	Timeout   time.Duration `json:"timeout_ns"`
	Rate      int           `json:"latency_lines_per_s"`
	Vocab     int           `json:"vocab"`
	CorpusMiB int           `json:"corpus_mib"`
	Seed      uint64        `json:"seed"`
	Runs      int           `json:"runs"`
	Wire      bool          `json:"wire"`
	Disk      bool          `json:"disk"`
	Engines   []engine      `json:"engines"`
}

// engine is a program under test.
type engine struct {
	Name       string `json:"name"`
	Command    string `json:"command"`
	BacklogMiB int    `json:"backlog_mib,omitempty"`
}

func main() {
	log.SetFlags(0)
	var cfg config
	var backlogs []string
	flag.StringVar(&cfg.Mode, "mode", "throughput", "throughput, latency or stall")
	flag.DurationVar(&cfg.Batch, "batch", time.Second, "batch interval, given to engines as $BATCH_MS")
	flag.DurationVar(&cfg.Warmup, "warmup", 30*time.Second, "how long to send before measuring")
	flag.DurationVar(&cfg.Duration, "duration", time.Minute, "how long to send while measuring")
	flag.DurationVar(&cfg.Timeout, "timeout", time.Minute, "how long an engine may take to connect, to accept a write or to print more counts")
	flag.IntVar(&cfg.Rate, "rate", 100_000, "lines per second in latency mode")
	flag.IntVar(&cfg.Vocab, "vocab", 50_000, "number of words in the vocabulary")
	flag.IntVar(&cfg.CorpusMiB, "corpus", 128, "size in MiB of the corpus, which is sent in a loop")
	flag.Uint64Var(&cfg.Seed, "seed", 1, "seed of the corpus")
	flag.IntVar(&cfg.Runs, "runs", 1, "runs of each engine; the table shows the median run")
	flag.BoolVar(&cfg.Wire, "wire", false, "in throughput mode, also measure a reader that discards its input")
	flag.BoolVar(&cfg.Disk, "disk", false, "in throughput mode, also measure writing and syncing the input to a file")
	asJSON := flag.Bool("json", false, "print every run as JSON instead of the table")
	flag.Func("engine", "`name=command` of an engine, run by sh with HOST PORT appended (repeatable)", cfg.addEngine)
	flag.Func("backlog", "`name=MiB` limits the uncounted input, in throughput mode, of an engine without backpressure (repeatable)",
		func(s string) error { backlogs = append(backlogs, s); return nil })
	flag.Parse()

	err := cfg.check()
	for _, b := range backlogs {
		err = errors.Join(err, cfg.setBacklog(b))
	}
	if flag.NArg() > 0 {
		err = errors.Join(err, fmt.Errorf("unexpected argument %q", flag.Arg(0)))
	}
	if err != nil {
		log.Printf("%v\nsee streambench -h", err)
		os.Exit(2)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	results := runAll(ctx, cfg)
	write := writeTable
	if *asJSON {
		write = writeJSON
	}
	if err := write(os.Stdout, cfg, results); err != nil {
		log.Fatal(err)
	}
	if ctx.Err() != nil || slices.ContainsFunc(results, result.failed) {
		os.Exit(1)
	}
}

// runAll runs the engines one at a time, in rounds, so that a change in the
// machine's speed falls on all of them alike.
func runAll(ctx context.Context, cfg config) []result {
	c := newCorpus(cfg.Seed, cfg.Vocab, cfg.CorpusMiB<<20)
	var results []result
	for range cfg.Runs {
		for _, e := range cfg.Engines {
			if ctx.Err() != nil {
				return results
			}
			r := runTrial(ctx, cfg, e, c)
			log.Printf("%s: %s", e.Name, r.summary())
			results = append(results, r)
		}
		if cfg.Disk {
			results = append(results, measureDisk(c))
		}
	}
	if cfg.Wire && ctx.Err() == nil {
		results = append(results, measureWire(c))
	}
	return results
}

func (cfg *config) addEngine(s string) error {
	name, command, _ := strings.Cut(s, "=")
	if name == "" || command == "" {
		return errors.New("want name=command")
	}
	if name == wireName || name == diskName || cfg.engine(name) != nil {
		return fmt.Errorf("the name %q is taken", name)
	}
	cfg.Engines = append(cfg.Engines, engine{Name: name, Command: command})
	return nil
}

func (cfg *config) setBacklog(s string) error {
	name, size, _ := strings.Cut(s, "=")
	e := cfg.engine(name)
	mib, err := strconv.Atoi(size)
	if e == nil || err != nil || mib <= 0 {
		return fmt.Errorf("-backlog %s: want an engine's name, = and a positive number", s)
	}
	e.BacklogMiB = mib
	return nil
}

func (cfg *config) engine(name string) *engine {
	for i := range cfg.Engines {
		if cfg.Engines[i].Name == name {
			return &cfg.Engines[i]
		}
	}
	return nil
}

func (cfg *config) check() error {
	switch {
	case modes[cfg.Mode] == nil:
		return fmt.Errorf("unknown -mode %q", cfg.Mode)
	case len(cfg.Engines) == 0:
		return errors.New("give at least one -engine")
	case (cfg.Wire || cfg.Disk) && cfg.Mode != "throughput":
		return errors.New("-wire and -disk need -mode throughput")
	case cfg.Batch <= 0 || cfg.Batch%time.Millisecond != 0:
		return errors.New("-batch must be a positive, whole number of milliseconds")
	case cfg.Duration < 100*time.Millisecond || cfg.Warmup < 0 || cfg.Timeout <= 0:
		return errors.New("-duration must be at least 100ms, -timeout positive and -warmup not negative")
	case min(cfg.Rate, cfg.Vocab, cfg.CorpusMiB, cfg.Runs) <= 0:
		return errors.New("-rate, -vocab, -corpus and -runs must be positive")
	}
	return nil
}
