//go:build linux

package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/millrace/millrace/bench/internal/process"
	"github.com/millrace/millrace/bench/nexmark/suite"
)

// engine is a process that runs one query after the other.
type engine struct {
	name, command string
	process       *process.Process // nil until it is needed, and after a failure
	answers       *bufio.Scanner
}

// cost is what a run took. It is zero for a query that an engine has skipped or failed.
type cost struct{ wall, cpu time.Duration }

var errSkipped = errors.New("skipped")

// measure returns what the full run takes beyond the short one. Both pay for planning, starting and
// compiling the job. The tiny run before them pays for what a process does only once.
func (e *engine) measure(ctx context.Context, query int, in input) (cost, error) {
	var costs [3]cost
	for i, file := range []string{in.tiny, in.short, in.full} {
		dir, err := os.MkdirTemp("", "suitebench")
		if err != nil {
			return cost{}, err
		}
		out := filepath.Join(dir, "out")
		costs[i], err = e.run(ctx, query, file, out, filepath.Join(dir, "checkpoints"))
		if err == nil && file == in.full {
			err = suite.Check(query, suite.Expected(in.expected, query), out)
		}
		err = errors.Join(err, os.RemoveAll(dir))
		if errors.Is(err, errSkipped) {
			return cost{}, nil
		}
		if err != nil {
			return cost{}, err
		}
	}
	return cost{costs[2].wall - costs[1].wall, costs[2].cpu - costs[1].cpu}, nil
}

func (e *engine) run(ctx context.Context, query int, file, out, checkpoints string) (_ cost, err error) {
	if err := errors.Join(os.Mkdir(out, 0o700), os.Mkdir(checkpoints, 0o700)); err != nil {
		return cost{}, err
	}
	if e.process == nil {
		e.process, err = process.Start(e.command, nil, nil)
		if err != nil {
			return cost{}, err
		}
		e.answers = bufio.NewScanner(e.process.Stdout)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, *timeout, fmt.Errorf("still running after -timeout %v", *timeout))
	defer cancel()
	stdout := e.process.Stdout
	defer context.AfterFunc(ctx, func() { stdout.Close() })()

	debug.FreeOSMemory() // now, so that our collector is idle while the engine runs
	syscall.Sync()
	before, began := e.process.Usage(), time.Now()
	_, err = fmt.Fprintln(e.process.Stdin, query, file, out, checkpoints)
	if err != nil || !e.answers.Scan() {
		e.stop()
		return cost{}, errors.Join(errors.New("it gave no answer"), context.Cause(ctx), err)
	}
	spent := cost{time.Since(began), e.process.Usage().CPU - before.CPU}
	switch answer := e.answers.Text(); answer {
	case "done":
		return spent, nil
	case "skipped":
		return cost{}, errSkipped
	default:
		return cost{}, fmt.Errorf("it answered %q", answer)
	}
}

func (e *engine) stop() {
	if e.process != nil {
		e.process.Kill()
		e.process = nil
	}
}
