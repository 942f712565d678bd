package event

import (
	"context"
	"slices"
	"time"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/watermark"
	"github.com/millrace/millrace/messages"
)

// clock keeps the watermark of one Assign. Every node works it out alike, from what all have seen.
type clock struct {
	*graph.Context
	policy  watermark.Policy
	endless bool // the end of the input leaves the watermark where it is
	rejects bool // records far ahead of their batch
	stored  state.Notes[watermark.Progress]
	warned  graph.Time // when records that were set aside were last logged

	sources []*graph.Vertex
	awaited []*graph.Vertex // these and those of joined tables, for which records may still be held
	// These are set by later operators.
	peers   []*clock            // of the streams that this one is joined with
	closers []func(int64) int64 // each gives the end of the last window that records up to a time are in

	// These belong to the running batch.
	before  watermark.Progress
	ended   bool
	idle    bool       // no source partition holds the watermark
	ceiling int64      // later records are rejected
	seen    []sighting // by partition of the batch
	marks   marks
	advance func(context.Context) error // completes marks, once the batch has been read
}

// sighting is what one partition of a batch held.
type sighting struct {
	runs           []watermark.Run
	late, rejected int64
}

const progressKey = "progress"

func newClock(c *graph.Context, policy watermark.Policy, rejects bool) *clock {
	own := &clock{Context: c, policy: policy, rejects: rejects, stored: state.Notes[watermark.Progress]{Table: c.Tables["watermark"].(*state.Shared)}}
	own.sources, own.awaited = c.Origins(), c.Upstream()
	return own
}

// load reads the progress with which a batch begins.
func (c *clock) load() {
	c.before = watermark.Start()
	if stored, ok := c.stored.Get(progressKey); ok {
		c.before = stored
	}
}

// begin takes up a batch whose partitions are at homes.
func (c *clock) begin(b *graph.Batch, homes []int) {
	c.load()
	goesOn := func(v *graph.Vertex) bool { return !slices.Contains(b.Logged.Ended, v.Op.Name) }
	c.ended = !c.endless && (b.Final || !slices.ContainsFunc(c.awaited, goesOn))
	c.ceiling = watermark.Forever
	if c.rejects {
		c.ceiling = b.At().UnixNano() + c.policy.Leap
	}
	c.seen, c.marks = make([]sighting, len(homes)), marks{before: c.before.Mark}
	now, open := b.Moment, b.Logged.Partitions
	c.advance = engine.Once(func(ctx context.Context) error {
		runs, err := engine.Collect(ctx, c.Op, engine.Source(c.Env, raw.TypeFor[watermark.Run](), homes, func(_ *engine.Task, p int, emit engine.Emit) error {
			return emit(raw.Erase(c.seen[p].runs))
		}))
		if err == nil {
			c.count(now)
			c.step(now, open, raw.As[watermark.Run](runs))
		}
		return err
	})
}

// observe takes in the times of a chunk of accepted records.
func (c *clock) observe(p int, origin engine.Origin, times raw.Column) {
	runs := c.seen[p].runs
	if len(runs) == 0 || runs[len(runs)-1].Origin != origin {
		runs = append(runs, watermark.Run{Origin: origin, First: watermark.Never, Last: watermark.Never, High: watermark.Never})
		c.seen[p].runs = runs
	}
	run, first := &runs[len(runs)-1], 0
	if run.First == watermark.Never && times.Len > 0 {
		run.First, first = *raw.At[int64](times.First), 1
		run.Last = run.First
	}
	policy, last, high := c.policy, run.Last, run.High
	for i := first; i < times.Len; i++ {
		at := *raw.At[int64](times.At(i))
		last, high = at, max(high, policy.Vouch(last, at))
	}
	run.Last, run.High = last, high
}

func (c *clock) count(b graph.Moment) {
	var late, rejected int64
	for _, seen := range c.seen {
		late, rejected = late+seen.late, rejected+seen.rejected
	}
	c.Counters.Late.Add(late)
	c.Counters.Rejected.Add(rejected)
	if late+rejected == 0 || c.warned != 0 && graph.Duration(b.Time-c.warned) < time.Minute {
		return
	}
	log := c.Logger.With("stream", c.Op.Name)
	c.warned = b.Time
	if late > 0 {
		log.Warn("records are behind the watermark; "+c.remedy(), "records", late, "watermark", markTime(c.before.Mark))
	}
	if rejected > 0 {
		log.Warn("rejected records whose event time is unset or too far ahead; see eventtime.WithMaxAhead",
			"records", rejected, "limit", time.Duration(c.policy.Leap))
	}
}

// remedy says what to do about late records.
func (c *clock) remedy() string {
	isUnknown := func(part watermark.Partition) bool { return part.Origin == engine.Origin{} }
	if len(c.sources) > 1 && slices.ContainsFunc(c.before.Partitions, isUnknown) {
		return "several sources share it, as an operator before Assign has merged their records; call Assign before that operator"
	}
	return "see eventtime.WithLateness"
}

func (c *clock) step(now graph.Moment, open []messages.PartitionStatus, runs []watermark.Run) {
	batch := watermark.Batch{Time: now.Listened, Runs: runs}
	for _, status := range open {
		if slices.ContainsFunc(c.sources, func(v *graph.Vertex) bool { return v.Source != nil && v.Op.Name == status.Stream }) {
			batch.Open = append(batch.Open, status)
		}
	}
	for _, v := range c.sources {
		if v.Source == nil { // a queue reports no partition, and must hold a join back as any source does
			batch.Open = append(batch.Open, messages.PartitionStatus{Stream: v.Op.Name})
		}
	}
	step := c.policy.Advance(c.before, batch)
	for _, peer := range c.peers {
		if step.Idle && !peer.ended { // or a silent stream would hold back a join for ever
			step.Mark = max(step.Mark, peer.before.Mark)
		}
	}
	c.marks.after, c.marks.latest, c.idle = step.Mark, step.High, step.Idle
	if step.Mark != watermark.Never || !step.Idle {
		mark := &graph.Watermark{Time: markTime(step.Mark), HeldBy: step.HeldBy}
		if step.High != watermark.Never {
			mark.Unheld = markTime(step.High - c.policy.Lateness)
		}
		c.Counters.Watermark.Store(mark)
	}
	if c.ended {
		// A later run may find more input. Only what falls in a window that closes now is late then.
		c.marks.after = watermark.Forever
		for i := 0; i < len(c.closers) && step.High != watermark.Never; i++ {
			step.Mark = max(step.Mark, c.closers[i](step.High))
		}
	}
	if !step.Equal(c.before) {
		c.stored.Set(progressKey, step.Progress)
	}
}

// markTime returns a watermark as a time, which is zero if there is none yet.
func markTime(mark int64) time.Time {
	if mark == watermark.Never {
		return time.Time{}
	}
	return instant(mark)
}
