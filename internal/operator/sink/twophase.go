package sink

import (
	"context"
	"errors"
	"time"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/operator"
	"github.com/millrace/millrace/internal/state"
)

// Turn is a dstream.Turn.
type Turn struct {
	Job, Output      string
	Epoch            int64
	Time             time.Time
	Last, Again      bool
	Restored, Rewind bool
	EventTime        bool
	Watermark        time.Time
}

// Phases is a user's dstream.TwoPhaseSink, with its methods as functions.
type Phases struct {
	Sink    any // may be an io.Closer, and may validate itself
	Ticket  *raw.Type
	Recover func(ctx context.Context, turn Turn, tickets raw.Slice) error
	Stage   func(ctx context.Context, turn Turn, rows raw.Slice) (ticket raw.Ref, err error)
	Commit  func(ctx context.Context, turn Turn, tickets raw.Slice) error
	// Roll is nil unless the sink's transactions span batches.
	Roll func(ctx context.Context, turn Turn, open raw.Slice) (ready, kept raw.Slice, err error)
	// Measure, if set, says how much a worker's open tickets stand for.
	Measure func(open raw.Slice) (files, bytes int64)
	// CheckRows is nil unless the sink can tell which rows it refuses.
	CheckRows func(ctx context.Context, c Commit, rows raw.Slice) (map[int]error, error)
}

// stageBytes is how many bytes of rows a worker gathers for one call of Stage, not counting what they point to.
const stageBytes = 8 << 20

// WriteInTwoPhases has the workers stage the rows, and the leader commit them after the checkpoint.
func WriteInTwoPhases(in *graph.Vertex, phases Phases) *graph.Vertex {
	entry := entryOf(phases.Ticket)
	spec := graph.Spec{
		Kind: "WriteInTwoPhases", Output: true, EveryBatch: true, Inputs: graph.Reading(in),
		Tables: []state.Spec{ticketsSpec(entry)}, Sends: []engine.Cargo{{Type: entry.Type}},
	}
	spec.Tolerance.Able = phases.CheckRows != nil
	spec.Validate(phases.Sink)
	if phases.Sink == nil {
		spec.Faultf("the sink is nil")
	}
	spec.New = func(_ context.Context, c *graph.Context) (graph.Operator, error) {
		s := &stager{Context: c, phases: phases, book: openBook(c, entry)}
		if phases.Roll == nil && s.book.hasOpen() {
			return nil, errors.New("the checkpoint has open tickets, and the sink is no longer a Roller; run the program as it was, and stop it cleanly")
		}
		return s, nil
	}
	return graph.Add(spec)
}

// TryWriteInTwoPhases is WriteInTwoPhases with a second output, which writes the refused rows to a target.
func TryWriteInTwoPhases(in *graph.Vertex, phases Phases, letter *raw.Type, to Target) (rows, letters *graph.Vertex) {
	rows = WriteInTwoPhases(in, phases)
	return rows, WriteTo(operator.Letters(in, rows, letter), to)
}

// stager runs the two phases of one output. A worker here is a partition of the batch's layout.
type stager struct {
	*graph.Context
	phases  Phases
	book    *book
	outside graph.Outside
	calls   graph.Calls

	recovered bool
	gathered  []raw.Slice // by worker: empty, and kept for its capacity
	// letters takes the refused rows of the running batch, by worker. It is nil unless they are read.
	letters *engine.RejectStage
	due     []commit // what the latest checkpoint has ready
}

func (s *stager) Open(outside graph.Outside) error {
	s.outside, s.calls = outside, graph.NewCalls(s.Context, outside, s.phases.Sink)
	return nil
}

func (s *stager) turn(at graph.Time) Turn {
	return Turn{
		Job: s.outside.Plan.Manifest.Job, Output: s.outside.Plan.OutputName(s.Op.Name), Epoch: s.outside.Epoch,
		Time: time.UnixMilli(int64(at)), EventTime: operator.Watermarks(s.Context) != nil,
	}
}

// call calls the sink until it succeeds or fails for good.
func (s *stager) call(ctx context.Context, f func(tries int) error) error {
	return s.outside.Retry(ctx, func(tries int) error {
		return s.calls.Do(ctx, func() error { return f(tries) })
	})
}

// callLong is call for the work of many batches. A stop gives up on a call that does not answer, and here
// that would be wrong, so it learns of this one only once a try has failed.
func (s *stager) callLong(ctx context.Context, f func(tries int) error) error {
	first := s.calls.Do(ctx, func() error { return f(1) })
	if first == nil {
		return nil
	}
	return s.call(ctx, func(tries int) error {
		if tries == 1 {
			return first
		}
		return f(tries)
	})
}

func (s *stager) Build(b *graph.Batch) (*engine.Data, error) {
	if !s.recovered {
		s.recovered = true
		b.Always(s.recover) // no node begins a job before the leader's updates are done
	}
	if s.IsRead(graph.LettersPort) { // by an output, whose job follows this one
		s.letters = s.Op.Rejecting(engine.Source(s.Env, s.Inputs[0].From.Type, s.Env.Spread(s.Env.Parts()), nil))
	}
	b.Job = func(ctx context.Context) error { return s.run(ctx, b) }
	return nil, nil
}

// recover shows the sink the checkpoint's tickets, and commits those that are ready.
func (s *stager) recover(ctx context.Context) error {
	if s.Env.Self() != 0 {
		return nil
	}
	manifest := &s.outside.Plan.Manifest
	turn, tickets := s.turn(manifest.Time), s.book.all()
	if n := len(manifest.Ancestors); n > 0 && manifest.Time <= manifest.Ancestors[n-1].Logged {
		turn.Restored, turn.Rewind = true, manifest.Rewinds
	}
	err := s.call(ctx, func(int) error { return s.phases.Recover(ctx, turn, tickets) })
	ready := s.book.takeReady()
	if err == nil {
		err = s.commit(ctx, ready, true)
	}
	if err != nil {
		return s.Op.Errorf("%w", err)
	}
	s.book.forget(ready)
	return nil
}

// run stages a batch and rolls, on all workers, and enters their tickets in every node's book.
func (s *stager) run(ctx context.Context, b *graph.Batch) error {
	in, staging, rolling, err := s.prepare(ctx, b)
	if err != nil {
		return err
	}
	workers := s.Env.Parts()
	s.book.dealTo(workers)
	s.gathered = state.Cover(s.gathered, workers-1)
	shares := shareOut(in.Homes(), s.Env.Layout)
	entries, err := engine.Collect(ctx, s.Op, engine.Source(s.Env, s.book.entry.Type, s.Env.Spread(workers), func(t *engine.Task, worker int, emit engine.Emit) error {
		staged, err := s.stage(t, staging, worker, in, shares[worker])
		if err != nil {
			return err
		}
		ready, open, err := s.roll(t.Context, rolling, worker, staged)
		if err != nil {
			return err
		}
		return emit(s.book.entry.list(worker, b.Time, ready, open))
	}))
	if err != nil {
		return err
	}
	s.book.enter(entries)
	s.measure()
	return nil
}

// measure reports what this node's workers have open.
func (s *stager) measure() {
	if s.phases.Measure == nil {
		return
	}
	var files, bytes int64
	for worker, home := range s.Env.Spread(s.Env.Parts()) {
		if s.Env.Here(home) {
			f, b := s.phases.Measure(s.book.openOf(worker))
			files, bytes = files+f, bytes+b
		}
	}
	s.Counters.Gauge("open_files").Store(files)
	s.Counters.Gauge("open_bytes").Store(bytes)
}

// prepare runs the stages before the output, and returns its rows and the turns of Stage and Roll.
func (s *stager) prepare(ctx context.Context, b *graph.Batch) (in *engine.Data, staging, rolling Turn, err error) {
	staging = s.turn(b.Time)
	staging.Last = b.Final || b.Stopping
	rolling = staging
	if len(b.Inputs) == 0 {
		return engine.Source(s.Env, s.Inputs[0].From.Type, nil, nil), staging, rolling, nil
	}
	in = b.Inputs[0]
	err = in.Prepare(ctx)
	watermarks := operator.Watermarks(s.Context) // the operators before a connector may have been made afresh
	if err != nil || watermarks == nil {
		return in, staging, rolling, err
	}
	marks, err := watermarks(ctx)
	staging.Watermark, rolling.Watermark = marks.Before, marks.After
	return in, staging, rolling, err
}

// shareOut returns each worker's partitions: a run of those that have its home.
func shareOut(homes []int, layout engine.Layout) [][]int {
	byHome, shares := make([][]int, layout.Nodes), make([][]int, 0, layout.Nodes*layout.Workers)
	for p, home := range homes {
		byHome[home] = append(byHome[home], p)
	}
	for _, own := range byHome {
		for w := range layout.Workers {
			shares = append(shares, own[w*len(own)/layout.Workers:(w+1)*len(own)/layout.Workers])
		}
	}
	return shares
}

// stage gives the sink the rows of some partitions, in few calls, and returns the tickets.
func (s *stager) stage(t *engine.Task, turn Turn, worker int, in *engine.Data, partitions []int) (tickets raw.Slice, _ error) {
	rows, reject := &s.gathered[worker], s.letters.Begin(t, worker)
	flush := func() error {
		t.Enter(s.Op)
		if rows.Len == 0 {
			return nil
		}
		defer func() {
			in.Type.Clear(*rows) // or they would pin their blocks
			*rows = rows.Emptied()
		}()
		return s.stageSifted(t.Context, turn, in.Type, *rows, &tickets, reject)
	}
	for _, p := range partitions {
		err := in.Scan(t, p, func(chunk raw.Slice) error {
			t.Enter(s.Op)
			*rows = in.Type.Append(*rows, chunk)
			if uintptr(rows.Len)*in.Type.Size < stageBytes {
				return nil
			}
			return flush()
		})
		if err != nil {
			return tickets, err
		}
	}
	err := flush()
	return tickets, err
}

// roll returns a worker's new tickets. If any are ready, the open ones replace those that it had.
func (s *stager) roll(ctx context.Context, turn Turn, worker int, staged raw.Slice) (ready, open raw.Slice, _ error) {
	if s.phases.Roll == nil {
		return staged, open, nil
	}
	all := s.phases.Ticket.Append(s.book.openOf(worker), staged)
	if all.Len == 0 {
		return ready, open, nil
	}
	err := s.callLong(ctx, func(int) (err error) {
		ready, open, err = s.phases.Roll(ctx, turn, all)
		return err
	})
	if ready.Len == 0 {
		open = staged
	}
	return ready, open, err
}

// SetAside implements [graph.Publisher].
func (s *stager) SetAside() {
	s.book.forget(s.due)
	s.due = s.book.takeReady()
}

// Publish implements [graph.Publisher].
func (s *stager) Publish(ctx context.Context) error { return s.commit(ctx, s.due, false) }

func (s *stager) commit(ctx context.Context, commits []commit, again bool) error {
	for _, c := range commits {
		turn := s.turn(c.time)
		err := s.callLong(ctx, func(tries int) error {
			turn.Again = again || tries > 1
			return s.phases.Commit(ctx, turn, c.tickets)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
