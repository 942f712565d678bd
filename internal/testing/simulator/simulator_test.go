package simulator

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"go.uber.org/goleak"

	"github.com/millrace/millrace/internal/testing/simulator/program"
)

var (
	oneSeed  = flag.Uint64("sim.seed", 0, "run this seed alone, and print its program and script")
	crashes  = flag.Int("sim.crashes", 0, "run seeds until there have been this many crashes")
	duration = flag.Duration("sim.duration", 0, "run seeds for this long")
	from     = flag.Uint64("sim.from", 0, "the first seed of a long run; by default a random one")
	failures = flag.Int("sim.failures", 1, "end a long run once this many seeds have failed")
	steps    = flag.Int("sim.steps", 20, "the number of faults for each seed")
	logs     = flag.Bool("sim.logs", false, "add what the jobs log to the script")
)

// fixedSeeds is how many seeds run without a flag. They have to use every operator and fault.
var fixedSeeds = program.Cycle()

func TestMain(m *testing.M) {
	// Very little of the heap is live, so by default much of the time would go to collecting.
	debug.SetGCPercent(-1)
	debug.SetMemoryLimit(256 << 20)
	goleak.VerifyTestMain(m)
}

// tally sums up the seeds of a test.
type tally struct {
	mu                              sync.Mutex
	seeds, failed, crashes, batches int
	used                            map[string]bool
}

// run runs seeds from first on, one on each core, for as long as more returns true.
func (sum *tally) run(t *testing.T, first uint64, more func() bool) {
	sum.used = map[string]bool{}
	take := func() (uint64, bool) {
		sum.mu.Lock()
		defer sum.mu.Unlock()
		if !more() {
			return 0, false
		}
		sum.seeds++
		return first + uint64(sum.seeds-1), true
	}
	began := time.Now()
	var cores sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		cores.Go(func() {
			for seed, ok := take(); ok; seed, ok = take() {
				t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { sum.add(runSeed(t, seed)) })
			}
		})
	}
	cores.Wait()
	fmt.Printf("simulator: %d crashes and %d batches in %d seeds from %d on, of which %d failed, in %v\n",
		sum.crashes, sum.batches, sum.seeds, first, sum.failed, time.Since(began).Round(time.Second/10))
}

func (sum *tally) add(report Report) {
	sum.mu.Lock()
	defer sum.mu.Unlock()
	sum.crashes += report.Crashes
	sum.batches += report.Batches
	sum.failed += min(len(report.Failures), 1)
	for _, name := range report.Used {
		sum.used[name] = true
	}
}

func runSeed(t *testing.T, seed uint64) Report {
	report := Run(t, Config{Seed: seed, Steps: *steps, Logs: *logs})
	if *oneSeed != 0 {
		t.Logf("\n%s\n%s", report.Program, report.Script)
	}
	if len(report.Failures) > 0 {
		if *logs && *oneSeed == 0 {
			t.Log("\n" + report.Script)
		}
		t.Errorf("seed %d:\n%s\n\n%s\nTo repeat it, and see its script:\n"+
			"go test ./internal/testing/simulator -sim.seed %[1]d -sim.steps %[4]d -count 20 -failfast",
			seed, strings.Join(report.Failures, "\n"), report.Program, *steps)
	}
	return report
}

func TestFaultsChangeNoAnswerAndStallNoJob(t *testing.T) {
	var sum tally
	switch {
	case *oneSeed != 0:
		runSeed(t, *oneSeed)
	case *crashes > 0 || *duration > 0:
		first, deadline := *from, time.Now().Add(*duration)
		if first == 0 {
			first = 1 + rand.Uint64N(1e12)
		}
		sum.run(t, first, func() bool { return sum.failed < *failures && (sum.crashes < *crashes || time.Now().Before(deadline)) })
	default:
		sum.run(t, 1, func() bool { return sum.seeds < fixedSeeds })
		unused := slices.DeleteFunc(slices.Concat(program.Names(), FaultNames()), func(name string) bool { return sum.used[name] })
		assert.Empty(t, unused, "the fixed seeds leave these out; raise fixedSeeds")
	}
}
