package graph

import (
	"context"
	"io"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/timeline"
	"github.com/millrace/millrace/messages"
)

// Operator is a vertex at work on one node, for one epoch. It may also be a [Completer], a [Scheduler],
// [Timed], a [Connector], a [Committer] and a [Publisher].
type Operator interface {
	// Build is called for each batch at a multiple of the vertex's Step. It builds lineage on b.Inputs, and
	// returns the records that the operator puts out, or nil if the batch is at no multiple of its Slide.
	Build(b *Batch) (*engine.Data, error)
}

// BuildFunc is an operator that does nothing else.
type BuildFunc func(b *Batch) (*engine.Data, error)

// Build calls f.
func (f BuildFunc) Build(b *Batch) (*engine.Data, error) { return f(b) }

// Completer is told when all jobs of a batch that it has built have succeeded.
type Completer interface{ Complete() }

// Outlook says which later ticks an operator needs, in the time of [Moment.Tick].
type Outlook = timeline.Outlook

// Scheduler needs some ticks even if the job has missed them.
type Scheduler interface {
	Outlook(after Moment) Outlook
}

// Timed is an operator whose records have event time.
type Timed interface {
	// Watermarks returns those of the running batch. All nodes call it together, in a job.
	Watermarks(ctx context.Context) (Watermarks, error)
}

// Watermarks are a stream's watermark before a batch and after it. Each is zero while there is none.
type Watermarks struct{ Before, After time.Time }

// Context is what an operator sees of its job.
type Context struct {
	*Vertex
	Env      *engine.Env
	Tables   map[string]state.Table // by the names in its spec
	Tier     *state.Tier            // nil unless the job keeps state on disk
	Parents  []Operator             // of its inputs
	Counters *Counters
	Logger   *slog.Logger
	Stdout   io.Writer // nil for os.Stdout
	// Retain counts size more bytes, or fewer, of records that it keeps beyond their batch. It fails
	// past the job's limit.
	Retain func(size int64) error
}

// EachPart calls f, on the workers, for each partition of the keys that is at home on this node.
func (c *Context) EachPart(ctx context.Context, f func(p int)) error {
	return c.Env.Each(ctx, c.Op, c.Env.Spread(c.Env.Parts()), func(_ *engine.Task, p int) error {
		f(p)
		return nil
	})
}

// Within calls f, in which a user's function makes operators of its own. They take this one's policy, and keep
// the order if a later operator needs that.
func (c *Context) Within(f func()) { c.Env.Within(c.Op, c.ordered, f) }

// KeepingOrder is for an operator that puts records into partitions of its own. It returns d in the order
// of its source if a later operator needs that, and otherwise as it is.
func (c *Context) KeepingOrder(d *engine.Data) *engine.Data {
	if !c.ordered {
		return d
	}
	return engine.InOrder(c.Op, d)
}

// Counters are an operator's figures on this node, since the process started.
type Counters struct {
	// Measures has the figures that are particular to the operator, such as Gauge("open_files").
	Measures

	Rejected  atomic.Int64 // records that could not be used
	Late      atomic.Int64 // records behind the watermark
	Gaps      atomic.Int64 // stretches of input that were gone before they were read
	Restarts  atomic.Int64 // failures of a source, and tries of a sink that failed
	StateSize atomic.Int64 // the keys and records that it held after the last batch
	// Watermark is set, after each batch, by an operator that assigns event time.
	Watermark atomic.Pointer[Watermark]
}

// Watermark is how far event time has come, and the source partition that holds it there.
type Watermark struct {
	Time   time.Time
	HeldBy engine.Origin
	Unheld time.Time // where it would be if it waited for no partition; zero before the first record
}

// Moment is a batch's place in time. But for CatchingUp, it follows from what was logged.
type Moment struct {
	Time Time // the batch's identity, which users see
	// Tick is the time of the windows over batch time, which count their slides from Zero.
	Tick, Zero Time
	// Listened is the time by which silence is measured. It leaves out the job's own absences.
	Listened Time
	Final    bool // no input follows
	Backlog  bool // input from an absence is still unread, so no silence is proven yet
	// CatchingUp says that the tick was missed, and has no input. No result may depend on it.
	CatchingUp bool
}

// At returns the batch's time.
func (m Moment) At() time.Time { return time.UnixMilli(int64(m.Time)) }

// On reports whether the tick is a multiple of slide.
func (m Moment) On(slide Time) bool { return (m.Tick-m.Zero)%slide == 0 }

// Next returns the first multiple of slide that is after tick.
func (m Moment) Next(tick, slide Time) Time {
	return m.Zero + (max(tick, m.Zero)-m.Zero)/slide*slide + slide
}

// Batch is one operator's part in one batch.
type Batch struct {
	Moment
	// Stopping says that a clean stop ends the job after this batch. It is not logged, so no result may depend on it.
	Stopping bool
	Logged   *messages.Batch
	Inputs   []*engine.Data // one for each edge
	// Fresh is false if the inputs hold only what catching up has made, such as counts of empty batches.
	// The operator sets it if its results are more than that.
	Fresh bool

	// Build sets the rest.

	// Updates are called before any job, whether or not one reads their result.
	Updates []func(context.Context) error
	// Job is the work of an output.
	Job func(context.Context) error
	// Asides has the records at ports 1 and on.
	Asides []*engine.Data
	// Pauses has sources that should take no more input on this node, until a batch leaves them out.
	Pauses []*Vertex
	// Supplied counts input that is in no block.
	Supplied int64
}

// Always adds an update. It is for the prepare of a stage that changes state.
func (b *Batch) Always(f func(context.Context) error) { b.Updates = append(b.Updates, f) }
