package simulator

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/internal/testing/memnet"
	"github.com/millrace/millrace/internal/testing/memstore"
	"github.com/millrace/millrace/internal/testing/simulator/program"
)

var (
	errCrashed  = errors.New("the process has crashed")
	errInjected = errors.New("an injected fault")
)

// weather is the faults that last, and that all processes meet.
type weather struct {
	storeLatency time.Duration // the most that a call takes; the least is half of it
	storeStalls  time.Time     // until then
	sinkLatency  time.Duration
	sinkDown     time.Time     // until then
	lagUnknown   time.Duration // how long a source takes to learn its lags
	readPause    time.Duration // between a source's spans
}

func (w *world) forecast() weather {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.weather
}

func (w *world) change(f func(*weather)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f(&w.weather)
}

// process is one run of the program. It is the program's [program.Outside].
type process struct {
	*program.Program
	world *world
	name  string
	job   *dstream.Context
	clock *memnet.Clock
	node  *memnet.Node // nil if it runs alone

	dead     atomic.Bool
	asked    atomic.Bool // to end, by a stop or by the end of its input
	inputEnd context.Context
	endInput context.CancelFunc
	done     chan struct{}
	err      error // set before done is closed

	mu    sync.Mutex
	rand  *rand.Rand
	traps []*trap
}

// trap is a fault that waits for a call out of the process.
type trap struct {
	kind   string // "store", "sink" or "source"; empty for any
	skip   int    // how many such calls go by first
	late   bool   // the call takes effect all the same
	spring func() error
}

func (w *world) start() {
	w.started++
	p := &process{world: w, name: fmt.Sprint("p", w.started), rand: rand.New(rand.NewPCG(w.rand.Uint64(), 0)), done: make(chan struct{})}
	p.inputEnd, p.endInput = context.WithCancel(context.Background())
	skew, workers, paced := w.skew, 1+w.rand.IntN(4), w.chance(2)
	if w.net != nil {
		skew += w.oneOf(0, 0, 300*time.Millisecond, -300*time.Millisecond, 15*time.Second, -15*time.Second)
	}
	p.clock = memnet.NewClock(skew)
	options := []dstream.Option{
		dstream.WithStorage(memstore.Link{Store: w.store, Around: p.aroundStore}), dstream.WithActorSystem(w.system),
		dstream.WithClock(p.clock), dstream.WithWorkers(workers), dstream.WithRateControl(paced), dstream.WithLogger(w.logger(p.name)),
	}
	if w.net != nil {
		p.node = w.net.Node()
		options = append(options, dstream.WithCluster(p.node))
	}
	disk, state := w.drawDisk()
	p.job = dstream.NewContext(interval, append(options, disk...)...)
	p.Program = program.Build(w.Seed, p.job, p)
	w.program, w.processes = p.Program, append(w.processes, p)
	w.allowance += batchesPerStart
	w.notef("%s starts: %d workers, clock %v ahead, rate control %v, clustered %v, %s", p.name, workers, skew, paced, p.node != nil, state)
	w.calls.Go(func() {
		defer close(p.done)
		p.err = p.job.Run(context.Background())
	})
}

func (w *world) logger(name string) *slog.Logger {
	if !w.Logs {
		return slog.New(slog.DiscardHandler)
	}
	return slog.New(slog.NewTextHandler(scriptWriter{w}, nil)).With("process", name)
}

type scriptWriter struct{ *world }

func (w scriptWriter) Write(line []byte) (int, error) {
	w.notef("%s", strings.TrimSpace(string(line)))
	return len(line), nil
}

// tend starts processes in place of those that have ended.
func (w *world) tend() {
	w.bury()
	for len(w.processes) < w.nodes {
		w.start()
	}
}

// bury forgets the processes that have ended, and checks that each had a reason.
func (w *world) bury() {
	w.processes = slices.DeleteFunc(w.processes, func(p *process) bool {
		if p.dead.Load() {
			return true
		}
		if !p.ended() {
			return false
		}
		w.notef("%s has ended: %v", p.name, p.err)
		// The error of another node comes as text.
		injected := p.err != nil && strings.Contains(p.err.Error(), errInjected.Error())
		if !injected && (p.err != nil || !p.asked.Load()) {
			w.failf("survival", "%s has ended, and no fault explains it: %v", p.name, p.err)
		}
		return true
	})
}

func (p *process) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// await reports whether p ends within d.
func (p *process) await(d time.Duration) bool {
	began := time.Now()
	defer func() { p.world.allowance += 1 + int(time.Since(began)/interval) }()
	select {
	case <-p.done:
		return true
	case <-time.After(d):
		return false
	}
}

func (p *process) stop() {
	p.asked.Store(true)
	p.job.Stop()
}

// kill ends the process. Nothing that it does afterwards reaches the world. It reports whether p was running.
func (p *process) kill() bool {
	if p.ended() || p.dead.Swap(true) {
		return false
	}
	if p.node != nil {
		p.node.Kill(p.draw(2) == 0)
	}
	memnet.Abort(p.job, errCrashed)
	return true
}

// crash is kill as a fault.
func (p *process) crash() error {
	if w := p.world; p.kill() {
		w.notef("%s crashes", p.name)
		w.mu.Lock()
		defer w.mu.Unlock()
		w.report.Crashes++
	}
	return errCrashed
}

func (p *process) draw(n int64) int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.rand.Int64N(n)
}

func (p *process) set(t trap) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.traps = append(p.traps, &t)
}

func (p *process) disarm() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.traps = nil
}

// sprung returns the trap that a call of the given kind runs into, if any.
func (p *process) sprung(kind string) *trap {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, t := range p.traps {
		if t.kind != "" && t.kind != kind {
			continue
		}
		t.skip--
		if t.skip < 0 {
			p.traps = slices.Delete(p.traps, i, i+1)
			return t
		}
	}
	return nil
}

// call makes a call out of the process, which takes the given time and may run into a trap.
func (p *process) call(ctx context.Context, kind, what string, takes time.Duration, do func() error) error {
	if err := memstore.Sleep(ctx, takes); err != nil {
		return err
	}
	if p.dead.Load() {
		return errCrashed
	}
	t := p.sprung(kind)
	if t == nil {
		return do()
	}
	p.world.notef("%s meets a fault at %s; the call takes effect: %v", p.name, what, t.late)
	if t.late {
		_ = do() // the caller never learns how it went
	}
	return t.spring()
}

func (p *process) aroundStore(ctx context.Context, c memstore.Call, do func() error) error {
	if c.Method == "Create" && strings.HasPrefix(c.Name, "log-") && p.world.runsAway() {
		return errCrashed
	}
	now := p.world.forecast()
	takes := max(time.Until(now.storeStalls), 0)
	if half := now.storeLatency / 2; half > 0 {
		takes += half + time.Duration(p.draw(int64(half)))
	}
	return p.call(ctx, "store", c.Method+" "+c.Name, takes, do)
}
