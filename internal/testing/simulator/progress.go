package simulator

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/millrace/millrace/internal/testing/memnet"
	"github.com/millrace/millrace/internal/testing/simulator/program"
)

// None of these bounds depends on how long the job was down.
const (
	batchesPerStart   = 4                // beyond the ticks of the time that it ran
	batchesPerAbsence = 60               // for the windows and timers that came due
	writesPerInstant  = 600              // to the log, while the clock stands still
	inputBound        = 20 * time.Second // from the last fault until every node takes input
	lagBound          = 20 * time.Second // from then until the source's log is in the sink
	stopBound         = 50 * time.Second // for a stop, even amid faults
	gapBound          = 3 * interval     // between two batches, with a slow store
	garbageBound      = 10 * time.Second // for a file of input to be deleted
	fileBound         = 250              // the log's kept claims, the chain of state files, and a few more
)

// checkBatchCount checks that catching up has cost what the data costs, and not what the downtime was.
func (w *world) checkBatchCount() {
	if n := w.log.count(); n > w.allowance {
		w.failf("catching up", "the job has run %d batches, where its uptime and its absences explain %d", n, w.allowance)
	}
}

// runsAway counts a write to the log, and fails the run once too many have come at one instant. A job that
// catches up without end takes no simulated time, so checkBatchCount would never get its turn.
func (w *world) runsAway() bool {
	w.mu.Lock()
	if now := time.Now(); now.After(w.instant) {
		w.instant, w.writesAtInstant = now, 0
	}
	w.writesAtInstant++
	writes := w.writesAtInstant
	w.mu.Unlock()
	if writes == writesPerInstant {
		w.failf("catching up", "the job has written its log %d times without a pause", writes)
	}
	return writes >= writesPerInstant
}

// checkProgress ends the faults, and reports whether the job then takes input and works off its lag.
// The clocks keep their skew.
func (w *world) checkProgress() bool {
	w.notef("the faults end")
	w.change(func(now *weather) { *now = weather{} })
	for _, p := range w.processes {
		p.disarm()
	}
	if w.net != nil {
		w.nodes = 3
		w.pass(memnet.Lease + 3*interval) // the longest isolation
	}
	w.pass(interval) // a process that has met an error ends

	deadline := time.Now().Add(inputBound)
	for i := range w.nodes {
		for w.processes[i].push(interval, w.records(1)) != nil {
			if time.Now().After(deadline) {
				w.failf("input", "%s takes no input %v after the last fault", w.processes[i].name, inputBound)
				return false
			}
			w.allowance++
			w.pass(interval / 10)
		}
	}

	logs, _ := w.input.logged()
	for _, log := range logs {
		w.input.settle(taken, log...)
	}
	owed := w.input.settled()
	for deadline = time.Now().Add(lagBound); w.lag(owed) > 0; w.pass(interval) {
		if time.Now().After(deadline) {
			w.failf("lag", "%d records are in no batch %v after the job took input again", w.lag(owed), lagBound)
			return false
		}
	}
	w.checkBatchCount()
	return true
}

// lag counts the records that were taken and that the audit lacks.
func (w *world) lag(fates []fate) (n int) {
	counts := w.audit()
	for id, f := range fates {
		if f == taken && counts[uint64(id)] == 0 {
			n++
		}
	}
	return n
}

// audit counts how often each record was in a batch.
func (w *world) audit() map[uint64]int {
	counts := map[uint64]int{}
	for at, rows := range w.output.all() {
		for _, r := range rows {
			if at.output == program.Audit && r.Key != program.TimedOut {
				counts[r.Value.N]++
			}
		}
	}
	return counts
}

// busyEvery is how many seeds share one that pushes for long.
const busyEvery = 20

// checkSteadiness checks that batches keep their interval and dead files go, with a slow store. Some
// seeds push for long enough to fill that with files, if they went one by one.
func (w *world) checkSteadiness() {
	const latency, pause = 60 * time.Millisecond, 50 * time.Millisecond
	if w.Seed%busyEvery == 0 {
		w.notef("the store takes up to %v a call, and a push comes every %v", latency, pause)
		w.change(func(now *weather) { now.storeLatency = latency })
		before := w.log.count()
		var pushes sync.WaitGroup
		for i := range 4 * garbageBound / pause {
			p, rows := w.anyProcess(), w.records(1)
			pushes.Go(func() { _ = p.push(inputBound, rows) }) // the fates have the outcome
			if i%(interval/pause) == 0 {
				w.beat()
			}
			time.Sleep(pause)
		}
		w.checkGaps(before)
		w.checkGarbage()
		pushes.Wait()
		w.change(func(now *weather) { now.storeLatency = 0 })
	}
	for deadline := time.Now().Add(garbageBound); len(w.store.Ages("")) > fileBound; w.pass(interval) {
		if time.Now().After(deadline) {
			w.failf("files", "the store holds %d files", len(w.store.Ages("")))
			return
		}
	}
}

// checkGaps checks the batches from the given one on.
func (w *world) checkGaps(first int) {
	batches := w.log.all()[first:]
	if len(batches) < int(4*garbageBound/gapBound) {
		w.failf("gap", "only %d batches have run in %v", len(batches), 4*garbageBound)
	}
	for i := 1; i < len(batches); i++ {
		if gap := time.Duration(batches[i].Time-batches[i-1].Time) * time.Millisecond; gap > gapBound {
			w.failf("gap", "%v lie between two batches", gap)
			return
		}
	}
}

func (w *world) checkGarbage() {
	ages := append(slices.Collect(maps.Values(w.store.Ages("blocks-"))), 0)
	if oldest := slices.Max(ages); oldest > garbageBound {
		w.failf("files", "the store holds %d files of input, the oldest for %v", len(ages)-1, oldest)
	}
}

// checkStop ends the job, and reports whether all that it has logged is now in its checkpoint.
func (w *world) checkStop() bool {
	before := len(w.report.Failures)
	if w.chance(2) {
		w.notef("the input ends")
		w.endInput()
	} else {
		w.notef("the job is stopped")
		for _, p := range w.processes {
			p.stop()
		}
		for _, p := range w.processes {
			w.awaitEnd(p)
		}
	}
	w.bury()
	w.calls.Wait()
	if left := w.log.finish(); left > 0 {
		w.failf("stop", "the job has left %d logged batches or blocks out of its last checkpoint", left)
	}
	return len(w.report.Failures) == before
}

// checkInput checks the audit against what the senders know. It owes nothing to the engine.
func (w *world) checkInput() {
	counts := w.audit()
	for id, f := range w.input.settled() {
		if n := counts[uint64(id)]; n > 1 || f == taken && n == 0 || f == refused && n > 0 {
			w.failf("once", "record %d, which was %s, is in %d batches", id, []string{"sent", "acknowledged", "refused"}[f], n)
			break
		}
	}
	logs, _ := w.input.logged()
	for partition, log := range logs {
		unread := slices.IndexFunc(log, func(r row) bool { return counts[r.Value.N] == 0 })
		if unread >= 0 && slices.ContainsFunc(log[unread:], func(r row) bool { return counts[r.Value.N] > 0 }) {
			w.failf("once", "offset %d of partition %s was skipped", unread, partition)
		}
	}
	rows := w.output.all()
	for _, at := range inOrder(rows) {
		if at.output == program.Audit && slices.ContainsFunc(rows[at], func(r row) bool { return r.Key == program.TimedOut }) {
			w.failf("time-out", "in batch %v a key has timed out that had a record waiting all the while", w.since(at))
			return
		}
	}
}

// since returns a batch's time as the script counts time, but for the skew.
func (w *world) since(at place) time.Duration { return time.UnixMilli(at.time).Sub(w.began) }
