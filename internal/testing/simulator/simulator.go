// Package simulator runs whole jobs through random faults, and checks that none changes an answer or
// stalls the job. See docs/simulator.md.
//
// Begin with [Run]. A seed fixes the program, its input and the script of faults. It does not fix how
// goroutines interleave, so a seed that has failed may need several runs to fail again.
package simulator

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/millrace/millrace/internal/testing/memdisk"
	"github.com/millrace/millrace/internal/testing/memnet"
	"github.com/millrace/millrace/internal/testing/memstore"
	"github.com/millrace/millrace/internal/testing/simulator/program"
)

const interval = program.Interval

// Config says what to run.
type Config struct {
	Seed  uint64
	Steps int  // the number of faults
	Logs  bool // adds what the jobs log to the script
}

// Report says what a run has done.
type Report struct {
	Crashes, Batches int
	Used             []string // the names of the operators and faults
	Failures         []string // each begins with the name of its check
	Program, Script  string
}

// world is all that outlives a process.
type world struct {
	Config
	began  time.Time
	system *actor.ActorSystem // shared, as making one takes longer than a restart
	store  *memstore.Store
	lake   memstore.Store
	net    *memnet.Net // nil if the job runs alone
	log    *recorder
	input  *input
	output *output
	calls  sync.WaitGroup // the pushes, and the waits for processes

	// Only the script's goroutine uses these.
	rand      *rand.Rand
	savepoint *memstore.Store  // the last that was taken while the job ran
	program   *program.Program // as built by the latest process
	processes []*process       // those that have not been seen to end
	started   int
	disks     map[int]*memdisk.Disk // for state, by a process's number modulo nodes
	nodes     int                   // how many processes there should be
	skew      time.Duration         // what the machines' clocks have in common
	allowance int                   // how many batches may have run by now

	mu      sync.Mutex
	weather weather
	report  Report
	script  strings.Builder

	instant         time.Time // of the latest write to the log
	writesAtInstant int
}

// Run runs one seed in a synctest bubble of t.
func Run(t *testing.T, cfg Config) (report Report) {
	synctest.Test(t, func(*testing.T) {
		w := newWorld(cfg)
		w.run()
		w.dissolve()
		report = w.report
		report.Program, report.Script = w.program.Text, w.script.String()
		report.Used = append(report.Used, w.program.Operators...)
		report.Batches = len(w.log.all())
	})
	return report
}

func newWorld(cfg Config) *world {
	w := &world{Config: cfg, began: time.Now(), rand: rand.New(rand.NewPCG(cfg.Seed, 2)), store: &memstore.Store{}, nodes: 1}
	w.system = actor.NewActorSystem(actor.WithDeadLetterRequestLogging(false),
		actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }))
	w.disks = map[int]*memdisk.Disk{}
	w.log, w.input, w.output = newRecorder(w.store, w.failf), newInput(), newOutput(w.failf)
	if w.chance(3) {
		w.net, w.nodes = &memnet.Net{}, 3
	}
	return w
}

func (w *world) run() {
	w.tend()
	for step := range w.Steps {
		w.reseed(step)
		w.inject(w.drawFault())
		w.tend()
		w.pass(w.upTo(3 * interval))
		w.checkBatchCount()
		if w.failed() {
			return
		}
	}
	w.reseed(w.Steps)
	if !w.checkProgress() {
		return
	}
	w.reseed(w.Steps + 1)
	w.checkSteadiness()
	if w.checkStop() {
		w.checkInput()
		w.checkLake()
		w.checkAnswers()
		w.checkSavepoint()
	}
}

// reseed keeps what a step draws from depending on how the steps before it went.
func (w *world) reseed(step int) { w.rand = rand.New(rand.NewPCG(w.Seed, 3+uint64(step))) }

// dissolve returns once nothing is left running, which a bubble demands.
func (w *world) dissolve() {
	for _, p := range w.processes {
		p.kill()
	}
	w.calls.Wait()
	w.system.Shutdown()
	time.Sleep(time.Minute) // for the timers of leases and of Proto.Actor's dead letters
}

// pass lets d go by, with input and with restarts of the processes that end.
func (w *world) pass(d time.Duration) {
	for d > 0 {
		step := min(d, interval/2+w.upTo(interval))
		w.feed()
		time.Sleep(step)
		w.allowance += 2
		d -= step
		w.tend()
	}
}

// chance is true once in n times.
func (w *world) chance(n int) bool { return w.rand.IntN(n) == 0 }

// upTo draws a time from a millisecond to d.
func (w *world) upTo(d time.Duration) time.Duration {
	return time.Duration(1+w.rand.Int64N(d.Milliseconds())) * time.Millisecond
}

func (w *world) oneOf(choices ...time.Duration) time.Duration {
	return choices[w.rand.IntN(len(choices))]
}

// notef adds a line to the script.
func (w *world) notef(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	fmt.Fprintf(&w.script, "%12v  %s\n", time.Since(w.began), fmt.Sprintf(format, args...))
}

func (w *world) failf(check, format string, args ...any) {
	w.notef("FAILED: %s", check)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.report.Failures = append(w.report.Failures, check+": "+fmt.Sprintf(format, args...))
}

func (w *world) failed() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.report.Failures) > 0
}
