package simulator

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/internal/testing/simulator/program"
)

// place is one batch of one output.
type place struct {
	output string
	time   int64 // in Unix milliseconds
}

// output is what a program has put out, over all its runs.
type output struct {
	failf func(check, format string, args ...any)

	mu      sync.Mutex
	rows    map[place][]row
	commits map[string]dstream.Commit // each sink's last
}

func newOutput(failf func(check, format string, args ...any)) *output {
	return &output{failf: failf, rows: map[place][]row{}, commits: map[string]dstream.Commit{}}
}

func (o *output) all() map[place][]row {
	o.mu.Lock()
	defer o.mu.Unlock()
	return maps.Clone(o.rows)
}

// Recover and Write make the output a dstream.Sink, for any number of outputs.
func (o *output) Recover(_ context.Context, c dstream.Commit) (dstream.Commit, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.commits[c.Output], nil
}

func (o *output) Write(_ context.Context, c dstream.Commit, rows []row) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	last := o.commits[c.Output].Time
	if !last.Equal(c.Previous) {
		return fmt.Errorf("the last commit is of %v, and not of %v", last, c.Previous)
	}
	if !c.Time.After(last) {
		o.failf("once", "%s got batch %v after batch %v", c.Output, c.Time, last)
	}
	o.commits[c.Output], o.rows[place{c.Output, c.Time.UnixMilli()}] = c, slices.Clone(rows)
	return nil
}

// Sink implements [program.Outside].
func (o *output) Sink(string) dstream.Sink[row] { return o }

// Saw implements [program.Outside].
func (o *output) Saw(output string, t time.Time, rows []row) {
	o.mu.Lock()
	defer o.mu.Unlock()
	at := place{output, t.UnixMilli()}
	if before, again := o.rows[at]; again && !slices.EqualFunc(before, rows, identical) {
		o.failf("replay", "%s got batch %v again, with other rows: %s", output, t.UTC(), difference(rows, before))
	}
	o.rows[at] = rows
}

// SawSome implements [program.Outside]. It keeps the distinct rows, sorted.
func (o *output) SawSome(output string, t time.Time, rows []row) {
	o.mu.Lock()
	defer o.mu.Unlock()
	at := place{output, t.UnixMilli()}
	o.rows[at] = slices.Compact(sorted(slices.Concat(o.rows[at], rows)))
}

func sorted(rows []row) []row { return slices.SortedFunc(slices.Values(rows), program.Compare) }

// remoteSink is a sink as one process reaches it.
type remoteSink struct{ *process }

// Sink implements [program.Outside].
func (p *process) Sink(string) dstream.Sink[row] { return remoteSink{p} }

func (s remoteSink) reach(ctx context.Context, what string, do func() error) error {
	now := s.world.forecast()
	if time.Now().Before(now.sinkDown) {
		return errInjected
	}
	return s.call(ctx, "sink", what, now.sinkLatency, do)
}

func (s remoteSink) Recover(ctx context.Context, c dstream.Commit) (last dstream.Commit, err error) {
	err = s.reach(ctx, "Recover "+c.Output, func() (err error) {
		last, err = s.world.output.Recover(ctx, c)
		return err
	})
	return last, err
}

func (s remoteSink) Write(ctx context.Context, c dstream.Commit, rows []row) error {
	return s.reach(ctx, "Write "+c.Output, func() error { return s.world.output.Write(ctx, c, rows) })
}

// Saw implements [program.Outside].
func (p *process) Saw(output string, t time.Time, rows []row) {
	if !p.dead.Load() {
		p.world.output.Saw(output, t, rows)
	}
}

// SawSome implements [program.Outside].
func (p *process) SawSome(output string, t time.Time, rows []row) {
	if !p.dead.Load() {
		p.world.output.SawSome(output, t, rows)
	}
}
