package simulator

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/internal/testing/memstore"
	"github.com/millrace/millrace/internal/testing/simulator/program"
)

type row = program.Row

var partitions = []string{"0", "1", "2"}

const (
	spanRows    = 4  // the most that a source emits at a time
	waitingRows = 16 // the most that wait for the receiver
)

// fate is what a sender knows of a record.
type fate int

const (
	unknown fate = iota // it may be counted, once
	taken               // it must be counted
	refused             // it must not
)

// input is the records that the world has sent.
type input struct {
	mail chan row // for the receiver

	mu    sync.Mutex
	fates []fate           // by id
	logs  map[string][]row // of the replayable source, by partition
	grown chan struct{}    // closed when one of them grows
}

func newInput() *input {
	return &input{mail: make(chan row, waitingRows), logs: map[string][]row{}, grown: make(chan struct{})}
}

func (in *input) settle(f fate, rows ...row) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, r := range rows {
		in.fates[r.Value.N] = f
	}
}

func (in *input) settled() []fate {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Clone(in.fates)
}

func (in *input) appendTo(partition string, rows ...row) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.logs[partition] = append(in.logs[partition], rows...)
	close(in.grown)
	in.grown = make(chan struct{})
}

func (in *input) logged() (map[string][]row, <-chan struct{}) {
	in.mu.Lock()
	defer in.mu.Unlock()
	return maps.Clone(in.logs), in.grown
}

// records draws n records. Most are a little out of order, some are late, and a few have no usable time.
func (w *world) records(n int) []row {
	w.input.mu.Lock()
	defer w.input.mu.Unlock()
	rows := make([]row, n)
	for i := range rows {
		r := program.NewRow(program.Keys[w.rand.IntN(len(program.Keys))], uint64(len(w.input.fates)))
		w.input.fates = append(w.input.fates, unknown)
		r.Value.T = time.Now().Add(w.skew - w.upTo(2*interval)).UnixMilli()
		switch w.rand.IntN(30) {
		case 0:
			r.Value.T = -1
		case 1, 2:
			r.Value.T -= 20_000
		}
		if amount := w.rand.ExpFloat64(); !w.program.Portable {
			r.Value.F = amount
		}
		rows[i] = r
	}
	return rows
}

// feed sends a little to each input.
func (w *world) feed() {
	w.beat()
	w.input.appendTo(partitions[w.rand.IntN(len(partitions))], w.records(w.rand.IntN(4))...)
	select {
	case w.input.mail <- w.records(1)[0]:
	default:
	}
	rows, p := w.records(w.rand.IntN(5)), w.anyProcess()
	if p != nil && len(rows) > 0 {
		w.calls.Go(func() { _ = p.push(3*interval, rows) }) // the fates have the outcome
	}
}

// beat logs a record for the key that must never time out.
func (w *world) beat() {
	r := w.records(1)[0]
	r.Key = program.Heartbeat
	w.input.appendTo(partitions[0], r)
}

func (w *world) anyProcess() *process {
	i := w.rand.IntN(6) // drawn in any case, so that the script does not depend on who is left
	if len(w.processes) == 0 {
		return nil
	}
	return w.processes[i%len(w.processes)]
}

func (p *process) push(patience time.Duration, rows []row) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	err := p.Push(ctx, rows...)
	switch {
	case err == nil:
		p.world.input.settle(taken, rows...)
	case errors.Is(err, dstream.ErrNotRunning), errors.Is(err, dstream.ErrFull):
		p.world.input.settle(refused, rows...)
	}
	return err
}

// Receive implements [program.Outside].
func (p *process) Receive(ctx context.Context, store func(row) error) error {
	for {
		select {
		case r := <-p.world.input.mail:
			if err := store(r); err != nil {
				return err
			}
			p.world.input.settle(taken, r)
		case <-p.inputEnd.Done():
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Read implements [program.Outside].
func (p *process) Read(ctx context.Context, feed program.Feed) error {
	if err := memstore.Sleep(ctx, p.world.forecast().lagUnknown); err != nil {
		return err
	}
	self, nodes := feed.Node()
	for {
		logs, grown := p.world.input.logged()
		at, lags := feed.Positions(), map[string]int64{}
		for i := self; i < len(partitions); i += nodes {
			lags[partitions[i]] = int64(len(logs[partitions[i]]) - at[partitions[i]])
		}
		feed.SetLags(lags)
		behind := slices.IndexFunc(partitions, func(partition string) bool { return lags[partition] > 0 })
		if behind >= 0 {
			partition := partitions[behind]
			if err := p.emit(ctx, feed, partition, logs[partition], at[partition]); err != nil {
				return err
			}
			continue
		}
		select {
		case <-grown:
		case <-p.inputEnd.Done():
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (p *process) emit(ctx context.Context, feed program.Feed, partition string, log []row, from int) error {
	to := min(from+spanRows, len(log))
	return p.call(ctx, "source", "Read", p.world.forecast().readPause, func() error {
		span, lag := dstream.Span[int]{Partition: partition, From: from, To: to}, int64(len(log)-to)
		if from%3 > 0 {
			return feed.Emit(ctx, span, slices.Clone(log[from:to]), lag)
		}
		// A range, whose sizes are poor estimates.
		read := func(ctx context.Context, dst []row) ([]row, error) {
			rows, err := p.Reread(ctx, partition, from, to)
			return append(dst, rows...), err
		}
		return feed.EmitRange(ctx, span, dstream.Range[row]{Records: spanRows, Bytes: 100, Read: read}, lag)
	})
}

// Reread implements [program.Outside].
func (p *process) Reread(ctx context.Context, partition string, from, to int) ([]row, error) {
	// A batch that reads for about as long as its sink writes is one that leaves the write running.
	takes := p.world.forecast().sinkLatency
	return p.world.input.span(partition, from, to), p.call(ctx, "source", "Reread", takes, func() error { return nil })
}

func (in *input) span(partition string, from, to int) []row {
	logs, _ := in.logged()
	return slices.Clone(logs[partition][from:to])
}
