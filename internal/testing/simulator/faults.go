package simulator

import (
	"slices"
	"time"

	"github.com/millrace/millrace/internal/testing/memnet"
)

// fault is an entry of the table. inject may let time pass. Afterwards the world starts processes in
// place of those that have ended.
type fault struct {
	name      string
	weight    int
	clustered bool // it needs a cluster
	inject    func(w *world, p *process)
}

var faults = []fault{
	{"crash", 12, false, func(_ *world, p *process) { _ = p.crash() }},
	{"crash at a call", 30, false, func(w *world, p *process) { p.set(w.trap("", 12, p.crash)) }},
	{"crash at a sink", 20, false, func(w *world, _ *process) { w.leader().set(w.trap("sink", 4, w.leader().crash)) }},
	{"crash while starting", 10, false, func(w *world, p *process) {
		_ = p.crash()
		w.tend()
		p = w.processes[len(w.processes)-1]
		p.set(w.trap("store", 12, p.crash))
	}},
	{"crash loop", 25, false, func(w *world, _ *process) {
		for range 4 + w.rand.IntN(24)/w.nodes {
			w.crashSoon(w.anyProcess())
		}
	}},
	{"crash while stopping", 3, false, func(w *world, p *process) {
		p.set(w.trap("", 6, p.crash))
		w.stop(p)
	}},
	{"downtime", 10, false, func(w *world, _ *process) { w.downtime(w.oneOf(3*time.Second, time.Minute, time.Hour, time.Hour)) }},
	{"stop", 3, false, (*world).stop},
	{"end of input", 1, false, func(w *world, _ *process) { w.endInput() }},

	{"savepoint", 5, false, (*world).takeSavepoint},
	{"restore", 4, false, func(w *world, _ *process) { w.restore() }},

	{"store error", 4, false, func(w *world, p *process) { p.set(w.trap("store", 8, failing)) }},
	{"store latency", 3, false, func(w *world, _ *process) {
		d := w.setting(0, 0, 2*time.Millisecond, 40*time.Millisecond)
		w.change(func(now *weather) { now.storeLatency = d })
	}},
	{"store stall", 1, false, func(w *world, _ *process) {
		d := w.setting(interval, 3*interval)
		w.change(func(now *weather) { now.storeStalls = time.Now().Add(d) })
	}},

	{"sink error", 3, false, func(w *world, _ *process) { w.leader().set(w.trap("sink", 4, failing)) }},
	{"sink latency", 2, false, func(w *world, _ *process) {
		d := w.setting(0, 0, interval/10, interval)
		w.change(func(now *weather) { now.sinkLatency = d })
	}},
	{"sink down", 1, false, func(w *world, _ *process) {
		d := w.setting(2*interval, 15*interval)
		w.change(func(now *weather) { now.sinkDown = time.Now().Add(d) })
		w.pass(w.upTo(d))
	}},

	{"source error", 2, false, func(w *world, p *process) { p.set(w.trap("source", 3, failing)) }},
	{"slow source", 2, false, func(w *world, _ *process) {
		unknown, pause := w.setting(0, 0, 2*interval), w.setting(0, interval/10)
		w.change(func(now *weather) { now.lagUnknown, now.readPause = unknown, pause })
	}},

	{"clocks step forward", 2, false, func(w *world, _ *process) {
		d := w.setting(5*interval, time.Hour)
		w.skew += d
		w.allowance += batchesPerAbsence
		for _, p := range w.processes {
			p.clock.Step(d)
		}
	}},
	{"clocks step back", 2, false, func(w *world, _ *process) { // a running process keeps its pace, so the next one meets it
		w.skew -= w.setting(5*interval, time.Hour)
	}},

	{"rescale", 8, true, func(w *world, _ *process) {
		w.nodes = 1 + w.rand.IntN(3)
		w.notef("  to %d nodes", w.nodes)
		for _, p := range w.processes[min(w.nodes, len(w.processes)):] {
			w.stop(p)
		}
	}},
	{"isolation", 5, true, func(w *world, p *process) {
		p.node.Isolate(w.setting(interval/10, 3*interval))
		w.pass(memnet.Lease)
	}},
	{"network latency", 3, true, func(w *world, _ *process) { w.net.SetLatency(w.setting(0, time.Millisecond, 10*time.Millisecond)) }},
}

// FaultNames returns the names of all faults.
func FaultNames() (names []string) {
	for _, f := range faults {
		names = append(names, f.name)
	}
	return names
}

func (w *world) drawFault() fault {
	possible, total := slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return f.clustered && w.net == nil }), 0
	for _, f := range possible {
		total += f.weight
	}
	n := w.rand.IntN(total)
	for n >= possible[0].weight {
		n, possible = n-possible[0].weight, possible[1:]
	}
	return possible[0]
}

func (w *world) inject(f fault) {
	p := w.anyProcess()
	w.notef("%s (%s)", f.name, p.name)
	w.mu.Lock()
	w.report.Used = append(w.report.Used, f.name)
	w.mu.Unlock()
	f.inject(w, p)
	if p.dead.Load() && w.net != nil && w.chance(2) {
		w.pass(memnet.Lease) // or a cluster would seldom get to run a batch
	}
}

// setting draws a fault's setting, and adds it to the script.
func (w *world) setting(choices ...time.Duration) time.Duration {
	d := w.oneOf(choices...)
	w.notef("  %v", d)
	return d
}

// trap draws a trap for one of the next calls of a kind.
func (w *world) trap(kind string, within int, spring func() error) trap {
	return trap{kind: kind, skip: w.rand.IntN(within), late: w.chance(2), spring: spring}
}

func failing() error { return errInjected }

func (w *world) leader() *process {
	i := slices.IndexFunc(w.processes, func(p *process) bool { return p.node != nil && p.node.Leads() })
	return w.processes[max(i, 0)]
}

// crashSoon has p crash at one of its next calls or soon after, and replaces it. The crashes of a loop
// meet the replays of those before them.
func (w *world) crashSoon(p *process) {
	p.set(w.trap("", 24, p.crash))
	w.beat()
	if w.chance(3) {
		w.feed()
	}
	patience := w.upTo(interval)
	if w.net != nil {
		patience += memnet.Lease // the node that crashed before holds up the next round
	}
	if !p.await(patience) {
		_ = p.crash()
	}
	w.tend()
}

// downtime crashes every process, and lets d go by while the source's log grows.
func (w *world) downtime(d time.Duration) {
	w.notef("  %v", d)
	for _, p := range w.processes {
		_ = p.crash()
	}
	time.Sleep(d)
	w.input.appendTo(partitions[0], w.records(w.rand.IntN(12))...)
	w.beat()
	w.allowance += batchesPerAbsence
}

// stop stops p amid the faults that are under way.
func (w *world) stop(p *process) {
	p.stop()
	w.awaitEnd(p)
}

// awaitEnd waits for p to end. The heartbeat goes on, as other nodes may.
func (w *world) awaitEnd(p *process) {
	for range stopBound / interval {
		if p.await(interval) {
			return
		}
		w.beat()
	}
	w.failf("stop", "%s has not ended %v after it was asked to", p.name, stopBound)
	p.kill()
}

// endInput ends all inputs, so that the job runs a final batch. A job with an endless input is stopped.
func (w *world) endInput() {
	for _, p := range w.processes {
		p.asked.Store(true)
		p.ClosePusher()
		p.endInput()
		if p.Endless {
			p.stop()
		}
	}
	for _, p := range w.processes {
		w.awaitEnd(p)
	}
	w.allowance += batchesPerAbsence
}
