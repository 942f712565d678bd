package dstream

import (
	"context"
	"time"

	"github.com/millrace/millrace/internal/driver"
	"github.com/millrace/millrace/internal/graph"
)

// Context is one job: a graph of streams, and the actors that run it. It runs once. Its methods are
// safe for concurrent use.
type Context driver.Job

// NewContext returns a job that runs a batch every interval, a whole number of milliseconds.
func NewContext(interval time.Duration, options ...Option) *Context {
	return (*Context)(driver.New(configure(interval, options)))
}

func (c *Context) job() *driver.Job        { return (*driver.Job)(c) }
func (c *Context) builder() *graph.Builder { return c.job().Builder() }

// Start checks the graph, restores the checkpoint if there is one, and returns once the job takes
// input. A second call starts nothing, and returns what the first did.
func (c *Context) Start() error { return c.job().Start() }

// Stop asks the job to end its input, run what it has received as a last batch, and checkpoint.
// Without a checkpoint, windows also report the data that they have not yet. Stop does not wait, so
// it may be called from anywhere, at any time and more than once. See [WithStopTimeout].
func (c *Context) Stop() { c.job().Stop() }

// Wait returns once the job has ended: nil after a stop or the end of all input, or else the error
// that ended it. If ctx ends first, Wait returns its error and the job goes on.
func (c *Context) Wait(ctx context.Context) error { return c.job().Wait(ctx) }

// Run starts the job and waits for its end. Cancelling ctx stops it as Stop does, which is no error.
func (c *Context) Run(ctx context.Context) error {
	defer context.AfterFunc(ctx, c.Stop)()
	if err := c.Start(); err != nil {
		return err
	}
	return c.Wait(context.WithoutCancel(ctx))
}
