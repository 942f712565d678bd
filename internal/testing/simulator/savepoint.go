package simulator

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"testing/synctest"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/internal/journal"
	"github.com/millrace/millrace/internal/testing/memstore"
	"github.com/millrace/millrace/messages"
)

// takeSavepoint copies the store over a slow link while the job runs, is given input and may crash.
func (w *world) takeSavepoint(p *process) {
	from, saved, done := memstore.Slow(w.store, w.setting(0, interval/50, interval/5)), &memstore.Store{}, make(chan error, 1)
	if !w.hasLog() {
		return
	}
	if w.chance(3) {
		p.set(w.trap("", 12, p.crash))
	}
	go func() {
		_, err := journal.Copy{From: from, To: saved}.Save(context.Background(), 1)
		done <- err
	}()
	for len(done) == 0 {
		w.pass(interval)
	}
	err := <-done
	if err == nil {
		err = journal.Verify(context.Background(), saved, nil)
	}
	if err != nil {
		w.failf("savepoint", "%v", err)
		return
	}
	w.savepoint = saved
}

func (w *world) hasLog() bool { return len(w.store.Ages("log-")) > 0 }

// restore crashes every process, and has the job go on in a new store, by way of a savepoint. The sinks stay, so every
// other check holds as if it had only restarted. The first try at the restore may be killed.
func (w *world) restore() {
	for _, p := range w.processes {
		_ = p.crash()
	}
	synctest.Wait()
	if !w.hasLog() {
		return
	}
	ctx, saved, restored := context.Background(), &memstore.Store{}, &memstore.Store{}
	var callsLeft atomic.Int64
	callsLeft.Store(w.rand.Int64N(12))
	dying := memstore.Link{Store: restored, Around: func(_ context.Context, _ memstore.Call, do func() error) error {
		if callsLeft.Add(-1) < 0 {
			return errCrashed
		}
		return do()
	}}
	_, err := journal.Copy{From: w.store, To: saved}.Save(ctx, 1)
	if err == nil && dstream.Restore(ctx, saved, dying) != nil && len(restored.Ages("log-")) == 0 {
		err = dstream.Restore(ctx, saved, restored)
	}
	if err != nil {
		w.failf("savepoint", "%v", err)
		return
	}
	w.store = restored
	w.log.moveTo(restored)
}

// checkSavepoint restores the last savepoint that was taken amid the faults, and compares its state with that of an
// uninterrupted run over the batches that it has.
func (w *world) checkSavepoint() {
	if w.savepoint == nil {
		return
	}
	restored := &memstore.Store{}
	copied, err := journal.Copy{From: w.savepoint, To: restored}.Restore(context.Background(), false)
	if err != nil {
		w.failf("savepoint", "%v", err)
		return
	}
	last := copied.Manifest.Time
	if n := len(copied.Batches); n > 0 {
		last = copied.Batches[n-1].Time
	}
	batches := slices.DeleteFunc(w.log.all(), func(b messages.Batch) bool { return b.Time > last })
	reference, err := w.log.rewrite(batches)
	var got, want answer
	if err == nil {
		got, err = w.replayUntil(last, restored, len(copied.Batches), 2)
	}
	if err == nil {
		want, err = w.replayUntil(last, reference, len(batches), 1)
	}
	switch {
	case err != nil:
		w.failf("savepoint", "%v", err)
	case !maps.Equal(got.state, want.state):
		w.failf("savepoint", "its state is %v, and that of an uninterrupted run is %v", got.state, want.state)
	}
	for at, rows := range got.rows {
		if !slices.EqualFunc(rows, want.rows[at], identical) {
			w.failf("savepoint", "batch %v of %s is not that of an uninterrupted run: %s", w.since(at), at.output, difference(rows, want.rows[at]))
			return
		}
	}
}
