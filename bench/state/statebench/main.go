//go:build linux

// Command statebench measures keyed state that is larger than memory.
//
//	statebench [-keys N] [-draw uniform|zipf] [-seconds N] -engine NAME=COMMAND...
//	statebench [-keys N] [-kills N] -recoverable COMMAND
//
// The first form runs engines side by side, and checks what each has counted. An engine is given the arguments
// KEYS, DRAW, SECONDS and a directory. It prints "loaded" once every key has state, and at its end "done", the
// number of updates since, and the sum of the totals that they made.
//
// The second form takes examples/recoverable through kills, checks all its output, and times its restarts.
package main

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/millrace/millrace/bench/internal/process"
	"github.com/millrace/millrace/bench/state/keys"
)

var (
	count       = flag.Uint64("keys", 4_000_000, "how many keys there are")
	draw        = flag.String("draw", "uniform", "how keys are drawn: uniform or zipf")
	seconds     = flag.Int("seconds", 20, "for how long keys are drawn")
	recoverable = flag.String("recoverable", "", "the `command` of examples/recoverable, with -state-memory and -batch")
	kills       = flag.Int("kills", 4, "how often that is killed")
)

func main() {
	var engines []string
	flag.Func("engine", "`NAME=COMMAND`; may be repeated, and the first is the base of the ratios", func(engine string) error {
		engines = append(engines, engine)
		return nil
	})
	flag.Parse()
	if (len(engines) == 0) == (*recoverable == "") || *count == 0 || *draw != "uniform" && *draw != "zipf" {
		flag.Usage()
		os.Exit(2)
	}
	run := func() error { return compare(engines) }
	if *recoverable != "" {
		run = func() error { return inScratch(endure) }
	}
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func inScratch(f func(dir string) error) error {
	dir, err := os.MkdirTemp("", "statebench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	return f(dir)
}

// result is what an engine has done since it was loaded.
type result struct {
	updates   uint64
	wall, cpu time.Duration
	peak      int
}

func (r result) rate() float64 { return float64(r.updates) / r.wall.Seconds() }

func compare(engines []string) error {
	fmt.Printf("%d keys, %s, %d s\n%-12s %12s %7s %16s %9s\n", *count, *draw, *seconds, "engine", "updates/s", "ratio", "CPU µs/update", "RSS MiB")
	var base result
	for n, engine := range engines {
		name, command, _ := strings.Cut(engine, "=")
		var r result
		err := inScratch(func(dir string) (err error) {
			r, err = measure(command, dir)
			return err
		})
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if n == 0 {
			base = r
		}
		fmt.Printf("%-12s %12.0f %6.2fx %16.2f %9d\n", name, r.rate(), r.rate()/base.rate(), r.cpu.Seconds()*1e6/float64(r.updates), r.peak>>20)
	}
	return nil
}

func measure(command, dir string) (r result, err error) {
	// The shell outlives the engine, so that its CPU time can be read at the end.
	p, err := process.Start(`run() { `+command+` "$@" || echo failed; sleep 60; }; run`, []string{strconv.FormatUint(*count, 10), *draw, strconv.Itoa(*seconds), dir}, nil)
	if err != nil {
		return r, err
	}
	defer p.Kill()
	peak := watchPeak(p)
	defer func() { r.peak = peak() }()
	var loaded time.Time
	var before time.Duration
	for lines := bufio.NewScanner(p.Stdout); lines.Scan() && lines.Text() != "failed"; {
		if lines.Text() == "loaded" {
			loaded, before = time.Now(), p.Usage().CPU
		}
		var sum uint64
		if n, _ := fmt.Sscanf(lines.Text(), "done %d %d", &r.updates, &sum); n < 2 {
			continue
		}
		r.wall, r.cpu = time.Since(loaded), p.Usage().CPU-before
		if want := expectedSum(r.updates); sum != want {
			return r, fmt.Errorf("its totals add up to %d, and should to %d", sum, want)
		}
		return r, nil
	}
	return r, errors.New("it has ended without a result")
}

// watchPeak looks at a process until the result is called, which returns the most bytes that were resident.
func watchPeak(p *process.Process) func() int {
	stop, result := make(chan struct{}), make(chan int)
	go func() {
		peak := 0
		for {
			select {
			case <-stop:
				result <- max(peak, p.Usage().PeakRSS)
				return
			case <-time.After(500 * time.Millisecond):
				peak = max(peak, p.Usage().PeakRSS)
			}
		}
	}()
	return func() int {
		close(stop)
		return <-result
	}
}

func expectedSum(updates uint64) (sum uint64) {
	drawn := make([]uint32, *count)
	for n := range updates {
		key := keys.Draw(n, *count, *draw == "zipf")
		drawn[key]++
		sum += 1 + uint64(drawn[key])
	}
	return sum
}
