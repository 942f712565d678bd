package simulator

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"testing/synctest"
	"time"

	"github.com/millrace/millrace/actors/actortest"
	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/internal/testing/memnet"
	"github.com/millrace/millrace/internal/testing/memstore"
	"github.com/millrace/millrace/internal/testing/simulator/program"
	"github.com/millrace/millrace/messages"
)

// answer is what a program has put out, and the state that it was left with.
type answer struct {
	rows  map[place][]row
	state map[string]program.Value
}

// checkAnswers compares the job's answer with that of one process that replays all its batches.
func (w *world) checkAnswers() {
	batches := w.log.all()
	restored, err := w.replay(w.store, 0, 1)
	if err != nil {
		w.failf("replay", "opening the last checkpoint: %v", err)
		return
	}
	got := answer{w.output.all(), restored.state}
	w.compare("replay", got, batches, 1+w.rand.IntN(4), slices.Clone)
	if w.program.Portable {
		for i := range batches {
			batches[i].Layout = messages.Layout{Nodes: 1, Workers: 1}
		}
		w.compare("layout", got, batches, 1, sorted)
	}
}

// compare compares got with the answer to batches, once arrange has been applied to the rows of both.
func (w *world) compare(check string, got answer, batches []messages.Batch, workers int, arrange func([]row) []row) {
	store, err := w.log.rewrite(batches)
	if err != nil {
		w.failf(check, "writing the reference's log: %v", err)
		return
	}
	want, err := w.replay(store, len(batches), workers)
	if err != nil {
		w.failf(check, "the reference: %v", err)
		return
	}
	either := maps.Clone(got.rows)
	maps.Copy(either, want.rows)
	for _, at := range inOrder(either) {
		if have, wanted := arrange(got.rows[at]), arrange(want.rows[at]); !slices.EqualFunc(have, wanted, identical) {
			w.failf(check, "batch %v of %s is not that of an uninterrupted run on %d workers: %s",
				w.since(at), at.output, workers, difference(have, wanted))
			return
		}
	}
	if !maps.Equal(got.state, want.state) {
		w.failf(check, "the stored state is %v, and that of an uninterrupted run is %v", got.state, want.state)
	}
}

// replay opens a store with n logged batches and runs those. Its clock stands still, so no other runs.
func (w *world) replay(store *memstore.Store, n, workers int) (answer, error) {
	all := w.log.all()
	return w.replayUntil(all[len(all)-1].Time, store, n, workers)
}

// replayUntil is replay for a store whose last batch has the given time.
func (w *world) replayUntil(last messages.Time, store *memstore.Store, n, workers int) (answer, error) {
	clock := actortest.NewClock(time.UnixMilli(int64(last)))
	job := dstream.NewContext(interval, dstream.WithStorage(store), dstream.WithActorSystem(w.system),
		dstream.WithClock(clock), dstream.WithWorkers(workers), dstream.WithLogger(w.logger("reference")))
	outside := stillWorld{newOutput(w.failf), w.input}
	built := program.Build(w.Seed, job, outside)
	if err := job.Start(); err != nil {
		return answer{}, err
	}
	synctest.Wait()
	for waited := time.Duration(0); job.Stats().Batches < int64(n) && waited < stopBound; waited += interval {
		time.Sleep(interval)
	}
	ran, result := job.Stats().Batches, answer{outside.all(), built.State()}
	memnet.Abort(job, errCrashed)
	if err := job.Wait(context.Background()); ran != int64(n) {
		return answer{}, fmt.Errorf("it ran %d of %d batches: %w", ran, n, err)
	}
	return result, nil
}

// stillWorld is a [program.Outside] with no faults and no new input.
type stillWorld struct {
	*output
	input *input
}

func (stillWorld) Read(ctx context.Context, _ program.Feed) error {
	<-ctx.Done()
	return ctx.Err()
}

func (s stillWorld) Receive(ctx context.Context, _ func(row) error) error { return s.Read(ctx, nil) }

func (s stillWorld) Reread(_ context.Context, partition string, from, to int) ([]row, error) {
	return s.input.span(partition, from, to), nil
}

func inOrder(rows map[place][]row) []place {
	return slices.SortedFunc(maps.Keys(rows), func(a, b place) int {
		return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.output, b.output))
	})
}

// identical compares bit for bit.
func identical(a, b row) bool {
	return a == b && math.Float64bits(a.Value.F) == math.Float64bits(b.Value.F)
}

// difference describes the first row in which two batches differ.
func difference(got, want []row) string {
	i := 0
	for i < min(len(got), len(want)) && identical(got[i], want[i]) {
		i++
	}
	kind := "other rows"
	if slices.Equal(sorted(got), sorted(want)) {
		kind = "the same rows in another order"
	}
	const shown = 3
	return fmt.Sprintf("%s; from row %d on it has %v of %d rows, and should have %v of %d",
		kind, i, got[i:min(i+shown, len(got))], len(got), want[i:min(i+shown, len(want))], len(want))
}
