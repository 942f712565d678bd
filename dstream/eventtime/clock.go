package eventtime

import (
	"context"
	"slices"
	"time"

	"github.com/millrace/millrace/actors"
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/watermark"
	"github.com/millrace/millrace/messages"
)

// clock keeps the watermark of one Assign. Every node works it out alike, from what all have seen.
type clock struct {
	node    *graph.Node
	policy  watermark.Policy
	rejects bool // records far ahead of their batch
	stored  state.Shared[string, watermark.Progress]
	warned  graph.Time // when records that were set aside were last logged

	// These are set when the graph is frozen.
	sources []*graph.Node
	peers   []*clock            // of the streams that this one is joined with
	closers []func(int64) int64 // each gives the end of the last window that records up to a time are in

	// These belong to the running batch.
	before  watermark.Progress
	ended   bool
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

func newClock(n *graph.Node, s watermarkSettings) *clock {
	c := &clock{node: n, rejects: n.Graph.WallClock || s.aheadSet, policy: watermark.Policy{
		Lateness: length(n, "WithLateness", s.lateness, 0),
		Drift:    s.drift,
		Leap:     length(n, "WithMaxAhead", s.ahead, time.Millisecond),
		Idle:     graph.Time(length(n, "WithIdleTimeout", s.idle, time.Millisecond) / int64(time.Millisecond)),
	}}
	n.Keep("watermark", &c.stored)
	n.Outlook = func(r *graph.Run, t graph.Time) actors.Outlook {
		// After a batch-time window, the job's last batch may not be one of this stream's.
		if next := r.Next(t, n.Step); r.Ending && next-t < n.Step {
			return actors.Outlook{Due: next, Unreported: next}
		}
		return actors.Outlook{}
	}
	c.findSources(n, map[*graph.Node]bool{})
	return c
}

func (c *clock) findSources(n *graph.Node, visited map[*graph.Node]bool) {
	if visited[n] {
		return
	}
	if visited[n] = true; len(n.Parents) == 0 {
		c.sources = append(c.sources, n)
	}
	for _, parent := range n.Parents {
		c.findSources(parent, visited)
	}
}

// begin takes up a batch whose partitions are at homes.
func (c *clock) begin(b *graph.Batch, homes []int) {
	var ok bool
	if c.before, ok = c.stored.Get(progressKey); !ok {
		c.before = watermark.Start()
	}
	c.ended = b.Final || !slices.ContainsFunc(c.sources, func(n *graph.Node) bool { return !slices.Contains(b.Ended, n.Op.Name) })
	if c.ceiling = watermark.Forever; c.rejects {
		c.ceiling = b.At().UnixNano() + c.policy.Leap
	}
	c.seen, c.marks = make([]sighting, len(homes)), marks{before: c.before.Mark}
	c.advance = engine.Once(func(ctx context.Context) error {
		runs, err := engine.Collect(ctx, c.node.Op, engine.Source(b.Env, homes, func(_ *engine.Task, p int, emit engine.Emit[watermark.Run]) error {
			return emit(c.seen[p].runs)
		}))
		if err == nil {
			c.count(b)
			c.step(b, runs)
		}
		return err
	})
}

func (c *clock) count(b *graph.Batch) {
	var late, rejected int64
	for _, seen := range c.seen {
		late, rejected = late+seen.late, rejected+seen.rejected
	}
	c.node.Counters.Late.Add(late)
	c.node.Counters.Rejected.Add(rejected)
	if late+rejected == 0 || c.warned != 0 && graph.Duration(b.Time-c.warned) < time.Minute {
		return
	}
	log := b.Graph.Logger.With("stream", c.node.Op.Name)
	if c.warned = b.Time; late > 0 {
		log.Warn("records are behind the watermark; see eventtime.WithLateness", "records", late, "watermark", markTime(c.before.Mark))
	}
	if rejected > 0 {
		log.Warn("rejected records whose event time is unset or too far ahead; see eventtime.WithMaxAhead",
			"records", rejected, "limit", time.Duration(c.policy.Leap))
	}
}

func (c *clock) step(b *graph.Batch, runs []watermark.Run) {
	batch := watermark.Batch{Time: b.Time, Skipped: b.Skipped, Runs: runs}
	for _, status := range b.Partitions {
		if slices.ContainsFunc(c.sources, func(n *graph.Node) bool { return n.Input != nil && n.Op.Name == status.Stream }) {
			batch.Open = append(batch.Open, status)
		}
	}
	for _, n := range c.sources {
		if n.Input == nil { // a queue reports no partition, and must hold a join back as any source does
			batch.Open = append(batch.Open, messages.PartitionStatus{Stream: n.Op.Name})
		}
	}
	step := c.policy.Advance(c.before, batch)
	for _, peer := range c.peers {
		if step.Idle && !peer.ended { // or a silent stream would hold back a join for ever
			step.Mark = max(step.Mark, peer.before.Mark)
		}
	}
	c.marks.after, c.marks.latest = step.Mark, step.High
	if step.Mark != watermark.Never || !step.Idle {
		c.node.Watermark.Store(&graph.Watermark{Time: markTime(step.Mark), HeldBy: step.HeldBy})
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

// closes tells the clocks before f of a window on f, which the end of the input closes up to end.
func (f *flow) closes(end func(latest int64) int64) {
	if f.clock != nil {
		f.clock.closers = append(f.clock.closers, end)
	}
	through := end
	if f.delays != nil {
		through = func(latest int64) int64 { return end(f.delays(latest) - 1) }
	}
	for _, parent := range f.parents {
		parent.closes(through)
	}
}

// tie has each clock before f follow the others while it is idle.
func (f *flow) tie() {
	var clocks []*clock
	f.upstream(func(before *flow) {
		if before.clock != nil {
			clocks = append(clocks, before.clock)
		}
	})
	for _, c := range clocks {
		c.peers = append(c.peers, clocks...)
	}
}
