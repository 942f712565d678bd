//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"syscall"
	"time"

	"github.com/millrace/millrace/bench/nexmark"
)

// input is an event file and the events in it.
type input struct {
	path   string
	events iter.Seq[nexmark.Event]
}

func newInput(cfg config, path string, count int64) (input, error) {
	in := input{path, nexmark.Generate(cfg.seed, count, cfg.rate)}
	file, err := os.Create(path)
	if err != nil {
		return in, err
	}
	// Synced now, or the first engine's checkpoints would wait behind it.
	return in, errors.Join(nexmark.WriteEvents(file, in.events), file.Sync(), file.Close())
}

// task is a query on an input, with the rows that it must give.
type task struct {
	query int
	path  string
	want  []string
}

func (in input) task(query int) task {
	return task{query, in.path, nexmark.Models[query](in.events)}
}

// cost is what one run took, from the start of the process to its end.
type cost struct{ wall, cpu time.Duration }

// result holds the runs of one engine on one query.
type result struct {
	engine      string
	query       int
	rows        int
	short, full []cost
	err         error
}

func runAll(ctx context.Context, cfg config) ([]result, error) {
	dir, err := os.MkdirTemp("", "nexbench")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	short, err := newInput(cfg, filepath.Join(dir, "short.csv"), cfg.warmup)
	if err != nil {
		return nil, err
	}
	full, err := newInput(cfg, filepath.Join(dir, "full.csv"), cfg.events)
	if err != nil {
		return nil, err
	}
	var results []result
	for _, query := range cfg.queries {
		if ctx.Err() != nil {
			break
		}
		results = append(results, runQuery(ctx, cfg, short.task(query), full.task(query))...)
	}
	return results, ctx.Err()
}

// runQuery runs the engines in rounds, so that a change in the machine's speed falls on all alike.
func runQuery(ctx context.Context, cfg config, short, full task) []result {
	results := make([]result, len(cfg.engines))
	for i, e := range cfg.engines {
		results[i] = result{engine: e.name, query: full.query, rows: len(full.want)}
	}
	for range cfg.runs {
		for i, e := range cfg.engines {
			r := &results[i]
			if r.err != nil {
				continue
			}
			r.err = r.addRound(ctx, cfg, e, short, full)
			if r.err != nil {
				log.Printf("%s, query %d: %v", e.name, r.query, r.err)
			}
		}
	}
	return results
}

func (r *result) addRound(ctx context.Context, cfg config, e engine, short, full task) error {
	shortCost, err := runEngine(ctx, cfg, e, short)
	if err != nil {
		return err
	}
	fullCost, err := runEngine(ctx, cfg, e, full)
	if err != nil {
		return err
	}
	log.Printf("%s, query %d: short run %.2f s, full run %.2f s", e.name, r.query, shortCost.wall.Seconds(), fullCost.wall.Seconds())
	r.short, r.full = append(r.short, shortCost), append(r.full, fullCost)
	return nil
}

// runEngine runs e once, in fresh directories, and checks its rows.
func runEngine(ctx context.Context, cfg config, e engine, t task) (cost, error) {
	dir, err := os.MkdirTemp("", "nexbench-run")
	if err != nil {
		return cost{}, err
	}
	defer os.RemoveAll(dir)
	out, checkpoints := filepath.Join(dir, "out"), filepath.Join(dir, "checkpoints")
	if err := errors.Join(os.Mkdir(out, 0o700), os.Mkdir(checkpoints, 0o700)); err != nil {
		return cost{}, err
	}

	ctx, cancel := context.WithTimeoutCause(ctx, cfg.timeout, fmt.Errorf("still running after -timeout %v", cfg.timeout))
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", "-c", e.command+` "$@"`, "sh", strconv.Itoa(t.query), t.path, out, checkpoints)
	cmd.Env = append(os.Environ(), "TMPDIR="+dir, fmt.Sprintf("CHECKPOINT_MS=%d", cfg.checkpoint.Milliseconds()))
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }

	debug.FreeOSMemory() // now, so that our collector is idle while the engine runs
	started := time.Now()
	if err := cmd.Run(); err != nil {
		return cost{}, errors.Join(context.Cause(ctx), err)
	}
	spent := cost{time.Since(started), cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()}
	got, err := readRows(out)
	if err != nil {
		return cost{}, err
	}
	return spent, compareRows(t.want, got)
}
