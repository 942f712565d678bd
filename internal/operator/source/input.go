// Package source holds the operators through which records enter a job.
package source

import (
	"context"
	"log/slog"
	"math"
	"slices"
	"sync"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/intake"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/messages"
)

// Settings are those that every source has.
type Settings struct {
	MaxRate float64 // records a second on each node; infinite for no cap
	MaxLine int
}

// add adds an input stream. create completes the operator of each epoch, and must set its read.
func add(b *graph.Builder, spec graph.Spec, format intake.Format, s Settings, create func(*input) graph.Operator) *graph.Vertex {
	spec.Type = format.Type
	if !spec.Source.Replayable {
		spec.Tables = append(spec.Tables, state.Spec{Name: graph.RecordsTable, Shape: state.TypeShape, Value: format.Type})
	}
	if valid := s.MaxRate > 0; !valid {
		spec.Faultf("WithMaxRate(%v): use a positive number of records a second", s.MaxRate)
	}
	if s.MaxLine <= 0 {
		spec.Faultf("WithMaxLine(%d): use a positive number of bytes", s.MaxLine)
	}
	spec.New = func(_ context.Context, c *graph.Context) (graph.Operator, error) {
		return create(&input{Context: c, Settings: s, format: format}), nil
	}
	return b.Add(spec)
}

// input is what all sources with a Receiver actor share: a buffer on the way in, and blocks on the way out.
type input struct {
	*graph.Context
	Settings
	format intake.Format
	read   func(ctx context.Context) error // the source's loop
	opened func() error                    // if set, called before that
	// reread is set for a replayable source, and returns the items of a logged span.
	reread func(ctx context.Context, span messages.Span) (raw.Slice, error)
	// locate is set with it, and says where a record of a span is.
	locate func(span messages.Span, index int, record raw.Ref) string

	outside graph.Outside
	store   *intake.Store
	buffer  *intake.Buffer
	blocks  []*block  // of the batch that is running, if the source is replayable
	spare   sync.Pool // of *raw.Slice, for ranges to be read into
	// The rate cap has handed out granted records since the time since.
	since   graph.Time
	granted int64
	paced   bool
}

// Attach implements worker.Input.
func (in *input) Attach(lifetime context.Context, store *intake.Store) *intake.Buffer {
	in.store, in.buffer = store, intake.NewBuffer(intake.BufferConfig{
		Context: lifetime, Stream: in.Op.Name, Node: in.Env.Self(), Budget: store.Budget, Format: in.format,
		Durable: in.Terms().Durable, Partitioned: in.Source.Replayable, Read: in.read,
	})
	if !math.IsInf(in.MaxRate, 1) {
		in.buffer.Rate.Set(in.burst())
	}
	return in.buffer
}

// Pause implements worker.Input.
func (in *input) Pause(paused bool) { in.buffer.Pause(paused) }

func (in *input) Open(outside graph.Outside) error {
	in.outside = outside
	if in.opened == nil {
		return nil
	}
	return in.opened()
}

// logger returns the job's logger, with the stream's name.
func (in *input) logger() *slog.Logger { return in.Logger.With("stream", in.Op.Name) }

// skipped counts and logs a line that was too long.
func (in *input) skipped(size int64) {
	in.Counters.Rejected.Add(1)
	in.logger().Warn("skipped a line over the limit; see WithMaxLine", "bytes", size, "limit", in.MaxLine)
}

// burst is the cap's allowance for one interval.
func (in *input) burst() int64 {
	return int64(min(math.Ceil(in.MaxRate*in.Terms().Interval.Seconds()), intake.Unlimited))
}

// refill follows batch time, which is the leader's, and not this node's clock.
func (in *input) refill(now graph.Time) {
	if !in.paced {
		in.since, in.paced = now-in.Step, true
	}
	if due := int64(min(in.MaxRate*graph.Duration(now-in.since).Seconds(), intake.Unlimited)); due > in.granted {
		in.buffer.Rate.Refill(due-in.granted, in.burst())
		in.granted = due
	}
}

// Build deals the batch's blocks to partitions. Each receiver's stay on its node, and in order.
func (in *input) Build(b *graph.Batch) (*engine.Data, error) {
	if !math.IsInf(in.MaxRate, 1) && !b.CatchingUp {
		in.refill(b.Time)
	}
	var runs [][]*block
	for _, info := range b.Logged.Blocks {
		if info.ID.Stream != in.Op.Name || info.Records == 0 {
			continue
		}
		at := slices.IndexFunc(runs, func(run []*block) bool { return run[0].ID.Run == info.ID.Run })
		if at < 0 {
			at, runs = len(runs), append(runs, nil)
		}
		runs[at] = append(runs[at], &block{ReceivedBlockInfo: info, count: info.Records, turn: make(chan struct{}, 1)})
	}
	if len(runs) == 0 {
		return engine.FromSlice(in.Env, in.Type, raw.Slice{}), nil
	}
	if in.Source.Replayable {
		in.blocks = slices.Concat(runs...)
		in.chooseKept(in.blocks)
	}
	workers := in.Env.Workers
	var homes []int
	for _, run := range runs {
		homes = append(homes, slices.Repeat([]int{run[0].Node % in.Env.Nodes}, workers)...)
	}
	records := engine.Source(in.Env, in.Type, homes, func(t *engine.Task, p int, emit engine.Emit) error {
		return in.scan(t, deal(runs[p/workers], p%workers, workers), emit)
	})
	return engine.Retraceable(records, true), nil
}
