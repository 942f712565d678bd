package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/millrace/millrace/internal/amend"
	"github.com/millrace/millrace/internal/journal"
)

// repair has change edit the checkpoint that is the call's first argument, and prints what it has done.
func repair(c *call, change func(*amend.Editor) error) error {
	_, err := repaired(c, change)
	return err
}

func repaired(c *call, change func(*amend.Editor) error) (*amend.Editor, error) {
	s, err := open(c.ctx, c.args[0])
	if err != nil {
		return nil, err
	}
	e, err := amend.Repair(c.ctx, s, c.watch, change)
	if err != nil {
		return nil, err
	}
	for _, note := range e.Notes {
		c.sayUnmasked(note)
	}
	return e, nil
}

// timer is a variable so that tests need not wait.
var timer = time.After

// watch waits while a repair looks for signs of a running job.
func (c *call) watch(d time.Duration) {
	fmt.Fprintf(c.progress, "watching for %v whether the job is running\n", d)
	select {
	case <-timer(d):
	case <-c.ctx.Done():
	}
}

// repairState is repair for the state of the operator that is the call's second argument.
func repairState(c *call, change func(*amend.State) error) error {
	e, err := repaired(c, func(e *amend.Editor) error {
		state, err := e.State(c.args[1])
		if err != nil {
			return err
		}
		return change(state)
	})
	if err == nil && len(e.Batches) > 0 {
		c.say("this is the state %s; the job will replay %s on it", after(e.Manifest.Time, e.Manifest.Zero), english.Plural(len(e.Batches), "logged batch", ""))
	}
	return err
}

// readState has read look at that state, while the job may be running.
func readState(c *call, read func(*amend.State, io.Writer) error) error {
	s, err := open(c.ctx, c.args[0])
	if err != nil {
		return err
	}
	out := &counting{Writer: c.out}
	return journal.Steadily(c.ctx, s, func(r *journal.Recovered) error {
		if out.bytes > 0 {
			return errors.New("the job has replaced its state while it was printed; take a savepoint, and read that")
		}
		state, err := amend.Edit(s, r).State(c.args[1])
		if err != nil {
			return err
		}
		return read(state, out)
	})
}

type counting struct {
	io.Writer
	bytes int
}

func (w *counting) Write(p []byte) (int, error) {
	w.bytes += len(p)
	return w.Writer.Write(p)
}

func dumpExactly(c *call) error {
	return readState(c, func(s *amend.State, out io.Writer) error { return s.Dump(c.ctx, out) })
}

func get(c *call) error {
	return readState(c, func(s *amend.State, out io.Writer) error {
		lines, err := s.Get(c.ctx, c.args[2])
		if err == nil {
			_, err = io.Copy(out, bytes.NewReader(lines))
		}
		return err
	})
}

func putFlags(flags *flag.FlagSet, o *options) { flags.StringVar(&o.table, "table", "", "") }

func put(c *call) error {
	return repairState(c, func(s *amend.State) error { return s.Put(c.ctx, c.table, c.args[2], c.args[3]) })
}

func remove(c *call) error {
	return repairState(c, func(s *amend.State) error { return s.Remove(c.ctx, c.args[2]) })
}

func load(c *call) error {
	in := c.in
	if c.args[2] != "-" {
		file, err := os.Open(c.args[2])
		if err != nil {
			return err
		}
		defer file.Close()
		in = file
	}
	return repairState(c, func(s *amend.State) error { return s.Load(c.ctx, in) })
}

func drop(c *call) error {
	return repair(c, func(e *amend.Editor) error { return e.Drop(c.args[1]) })
}

func dropField(c *call) error {
	return repair(c, func(e *amend.Editor) error { return e.DropField(c.ctx, c.args[1], c.args[2]) })
}

func rename(c *call) error {
	old, name := c.args[1], c.args[2]
	return repair(c, func(e *amend.Editor) error {
		if _, err := e.Operator(old); err != nil {
			return err
		}
		if taken, _ := e.Operator(name); taken != nil || name == "" {
			return fmt.Errorf("the name %q is empty or in use", name)
		}
		return e.Rename(c.ctx, map[string]string{old: name})
	})
}

func skip(c *call) error { return repair(c, (*amend.Editor).SkipFailures) }
