package crashtest

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/internal/journal/vfs"
	"github.com/millrace/millrace/internal/testing/vfstest"
)

// fault is what happens to one storage operation.
type fault struct {
	name string
	err  error
	// reboot leaves the disk as the next process finds it.
	reboot func(disk *vfstest.Mem, seed uint64)
}

var (
	ioError  = fault{"fails", syscall.EIO, func(*vfstest.Mem, uint64) {}}
	powerCut = fault{"crashes", vfstest.ErrCrashed, func(disk *vfstest.Mem, _ uint64) { disk.Crash() }}
	tornCut  = fault{"crashes and keeps some", vfstest.ErrCrashed, (*vfstest.Mem).CrashSeeded}
)

// trial is one run of a seeded script, in which one storage operation meets a fault.
type trial struct {
	*machine
	fault  fault
	random *rand.Rand
	struck atomic.Bool
	healed bool // a process has been restarted because of the fault

	topic    *topic
	out      results
	in       *dstream.Pusher[string]
	consumer *consumer

	sent      int
	certain   []string // acknowledged, or in the topic
	uncertain []string // their push failed
}

// run reports whether the script has as many as n operations.
func (f fault) run(m *machine, seed uint64, n int) (reached bool) {
	t := &trial{machine: m, fault: f, random: rand.New(rand.NewPCG(seed, 0)), topic: newTopic(), out: newResults()}
	m.disk.SetHook(func(op vfstest.Op) error {
		if op.N != n {
			return nil
		}
		t.struck.Store(true)
		return f.err
	})
	t.boot()
	for range 2 {
		t.feed()
		t.try(t.Advance(1))
	}
	t.feed()
	t.try(t.CrashInBatch())
	t.boot()
	t.feed()
	t.try(t.Close())
	t.boot()
	t.try(t.Advance(1))
	t.feed()
	reached = t.struck.Load()

	m.disk.SetHook(nil)
	t.cutPower()
	t.healed = true
	t.boot()
	require.NoError(t.t, t.consumer.poll())
	t.advance(2)
	t.kill()
	t.check()
	return reached
}

// boot starts a new process, with any number of workers.
func (t *trial) boot() {
	t.kill()
	job := t.deploy(dstream.WithWorkers(1 + t.random.IntN(3)))
	var pushed, consumed *dstream.DStream[string]
	pushed, t.in = dstream.NewPush[string](job)
	consumed, t.consumer = t.topic.consume(job)
	t.out.of(pushed.Union(consumed))
	addBallast(pushed)
	err := t.Start()
	if err == nil {
		err = t.consumer.connect()
	}
	t.try(err)
}

// try restarts the job if err has ended it. Only the fault may do that, and only once.
func (t *trial) try(err error) {
	if err == nil {
		return
	}
	require.True(t.t, t.struck.Load() && !t.healed, "the job failed without a fault: %v", err)
	t.healed = true
	t.kill()
	t.fault.reboot(t.disk, t.random.Uint64()+uint64(t.disk.Ops()))
	t.boot()
}

func (t *trial) records() (records []string) {
	for range 1 + t.random.IntN(3) {
		t.sent++
		records = append(records, fmt.Sprintf("%s#%d", []string{"mill", "race", "water", "wheel", "stone"}[t.random.IntN(5)], t.sent))
	}
	return records
}

func (t *trial) feed() {
	appended, pushed := t.records(), t.records()
	t.topic.append(fmt.Sprint("p", t.random.IntN(2)), appended...)
	t.certain = append(t.certain, appended...)
	t.try(t.consumer.poll())
	err := t.in.Push(ctx, pushed...)
	if err == nil {
		t.certain = append(t.certain, pushed...)
	} else {
		t.uncertain = append(t.uncertain, pushed...)
	}
	t.try(err)
}

func (t *trial) check() {
	got := t.out.input.rows.all()
	require.Len(t.t, slices.Compact(slices.Sorted(slices.Values(got))), len(got), "a record is doubled")
	require.ElementsMatch(t.t, t.certain, slices.DeleteFunc(got, func(record string) bool { return slices.Contains(t.uncertain, record) }))
	t.out.requireUninterrupted(t.t, t.Now().Unix())
}

// verdict is a tester that keeps the first failure, and does not pass it on.
type verdict struct {
	err      error
	cleanUps []func()
}

func (v *verdict) Errorf(format string, args ...any) { v.err = fmt.Errorf(format, args...) }
func (v *verdict) FailNow()                          { runtime.Goexit() }
func (v *verdict) Cleanup(f func())                  { v.cleanUps = append(v.cleanUps, f) }

// explore lets every step-th operation meet the fault in turn, on the disk as wrap shows it to the job.
// It returns the number of trials, and the first that went wrong.
func (f fault) explore(seed uint64, step int, wrap func(*vfstest.Mem) vfs.FS) (trials int, err error) {
	for n, reached := 1, true; reached; n += step {
		v, done := &verdict{}, make(chan struct{})
		go func() {
			defer close(done)
			m := newMachine(v)
			m.fs = wrap(m.disk)
			reached = f.run(m, seed, n)
		}()
		<-done
		for _, cleanUp := range v.cleanUps {
			cleanUp()
		}
		if trials++; v.err != nil {
			return trials, fmt.Errorf("seed %d, operation %d %s: %w", seed, n, f.name, v.err)
		}
	}
	return trials, nil
}

func soundDisk(disk *vfstest.Mem) vfs.FS { return disk }

func exploreEveryFault(t *testing.T, seed uint64, step int, faults ...fault) {
	// Thousands of processes leave garbage and little else, so by default a third of the time would go to collecting.
	percent, limit := debug.SetGCPercent(-1), debug.SetMemoryLimit(256<<20)
	t.Cleanup(func() {
		debug.SetGCPercent(percent)
		debug.SetMemoryLimit(limit)
	})
	for _, f := range faults {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			trials, err := f.explore(seed, step, soundDisk)
			require.NoError(t, err)
			require.Greater(t, trials*step, 200, "the script has lost most of its storage operations")
			t.Logf("%d trials", trials)
		})
	}
}

func TestNothingIsLostOrDoubledWhicheverStorageOperationFails(t *testing.T) {
	exploreEveryFault(t, 1, thinning, ioError, powerCut, tornCut)
}

// carelessDisk leaves out the fsync of the files that begin with magic, or with none that of directories.
type carelessDisk struct {
	*vfstest.Mem
	magic string
}

func (d carelessDisk) SyncDir(path string) error {
	if d.magic == "" {
		return nil
	}
	return d.Mem.SyncDir(path)
}

func (d carelessDisk) Create(path string) (vfs.File, error) {
	file, err := d.Mem.Create(path)
	if err != nil || d.magic == "" {
		return file, err
	}
	return &carelessFile{File: file, magic: d.magic}, nil
}

type carelessFile struct {
	vfs.File
	magic   string
	skipped bool
}

func (f *carelessFile) Write(data []byte) (int, error) {
	f.skipped = f.skipped || bytes.HasPrefix(data, []byte(f.magic))
	return f.File.Write(data)
}

func (f *carelessFile) Sync() error {
	if f.skipped {
		return nil
	}
	return f.File.Sync()
}

func TestTheExplorationCatchesARemovedFsync(t *testing.T) {
	for name, magic := range map[string]string{"log": "MRWL", "blocks": "MRBL", "state": "MRST", "directory": ""} {
		t.Run(name, func(t *testing.T) {
			_, err := powerCut.explore(1, thinning, func(disk *vfstest.Mem) vfs.FS { return carelessDisk{disk, magic} })
			require.Error(t, err)
			require.Regexp(t, "is damaged|do not belong together|elements differ", err.Error())
		})
	}
}
