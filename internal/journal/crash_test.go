package journal

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/journal/storage"
	"github.com/millrace/millrace/internal/testing/vfstest"
	"github.com/millrace/millrace/messages"
)

var errFull = errors.New("no space left")

// job stands in for the engine. Its state is the list of the texts that it has consumed.
type job struct {
	disk  *vfstest.Mem
	sent  int
	acked []string

	log     *Log
	time    messages.Time
	state   []string
	saved   int // how much of state is checkpointed
	waiting []messages.ReceivedBlockInfo
}

func (j *job) start() error {
	dir := storage.Dir(j.disk, "job")
	if err := dir.RemoveTemporaries(); err != nil {
		return err
	}
	found, err := readImage(dir)
	if err != nil {
		return err
	}
	r, err := Recover(ctx, dir)
	if err != nil {
		return err
	}
	j.time, j.state, j.saved, j.waiting = 0, found.Keys, len(found.Keys), r.Unallocated
	if r.Manifest != nil {
		j.time = r.Manifest.Time
	}
	for _, batch := range r.Batches {
		j.consume(batch.Time, batch.Blocks)
	}
	j.log, err = r.Claim(ctx, first)
	return err
}

func (j *job) consume(time messages.Time, blocks []messages.ReceivedBlockInfo) {
	j.time = time
	for _, block := range blocks {
		j.state = append(j.state, block.ID.Stream)
	}
}

// batch writes a file of two blocks, which land on either side of an allocation.
func (j *job) batch(full bool) error {
	j.sent++
	blocks, err := store(j.log, fmt.Sprintf("%04da", j.sent), fmt.Sprintf("%04db", j.sent))
	if err != nil {
		return err
	}
	taken := append(j.waiting, blocks[0])
	if err := j.log.Append(ctx, slices.Concat(added(blocks[0]), allocated(j.time+1, taken...), added(blocks[1]))); err != nil {
		return err
	}
	j.acked = append(j.acked, blocks[0].ID.Stream, blocks[1].ID.Stream)
	j.consume(j.time+1, taken)
	j.waiting = blocks[1:]
	if full {
		j.saved = 0
	}
	changed := j.state[j.saved:]
	j.saved = len(j.state)
	return save(j.log, j.time, full, changed...)
}

// run starts the job and runs one batch for each value of fulls.
func (j *job) run(fulls ...bool) error {
	if err := j.start(); err != nil {
		return err
	}
	for _, full := range fulls {
		if err := j.batch(full); err != nil {
			return err
		}
	}
	return nil
}

// check fails unless the disk holds every acknowledged text, once and in order.
func (j *job) check() error {
	dir := storage.Dir(j.disk, "job")
	found, err := readImage(dir)
	if err != nil {
		return err
	}
	held := slices.Concat(found.Keys, found.Texts)
	if !slices.IsSorted(held) || len(slices.Compact(slices.Clone(held))) != len(held) {
		return fmt.Errorf("doubled or out of order: %v", held)
	}
	for _, text := range j.acked {
		if !slices.Contains(held, text) {
			return fmt.Errorf("lost %s", text)
		}
	}
	return Verify(ctx, dir, nil)
}

// scenario is a stretch of a job's life, in which each operation meets a fault in turn.
type scenario struct {
	before, during func(*job) error
}

var scenarios = map[string]scenario{
	"from nothing": {
		before: func(*job) error { return nil },
		during: func(j *job) error {
			if err := j.run(false, true); err != nil {
				return err
			}
			return j.run(false, true)
		},
	},
	"merge": {
		before: func(j *job) error { return j.run(make([]bool, mergeWidth-1)...) },
		during: func(j *job) error { return j.batch(false) },
	},
}

// explore returns the first violation, or else how many operations there were.
func (s scenario) explore(fault error, powerCut bool, prepare func(*vfstest.Mem)) (int, error) {
	for n := 1; ; n++ {
		j := &job{disk: vfstest.NewMem()}
		prepare(j.disk)
		if err := s.before(j); err != nil {
			return n, err
		}
		start := j.disk.Ops()
		j.disk.FailAt(n, fault)
		err := s.during(j)
		if err != nil && !errors.Is(err, fault) {
			return n, fmt.Errorf("operation %d: the error hides its cause: %w", n, err)
		}
		if j.disk.Ops() < start+n {
			return n - 1, nil
		}
		if powerCut {
			j.disk.CrashSeeded(uint64(n))
		}
		err = errors.Join(j.check(), j.run(false))
		j.disk.Crash()
		if err := errors.Join(err, j.check()); err != nil {
			return n, fmt.Errorf("operation %d: %w", n, err)
		}
	}
}

func TestNothingIsLostOrDoubledWhicheverOperationFails(t *testing.T) {
	for name, s := range scenarios {
		for _, c := range []struct {
			fault    error
			powerCut bool
		}{{errFull, false}, {errFull, true}, {vfstest.ErrCrashed, true}} {
			t.Run(fmt.Sprintf("%s, %v, power cut %v", name, c.fault, c.powerCut), func(t *testing.T) {
				t.Parallel()
				operations, err := s.explore(c.fault, c.powerCut, func(*vfstest.Mem) {})
				require.NoError(t, err)
				require.Greater(t, operations, 80)
			})
		}
	}
}

func TestExplorationNoticesAMissingSync(t *testing.T) {
	for _, files := range []bool{true, false} {
		_, err := scenarios["from nothing"].explore(vfstest.ErrCrashed, true, func(disk *vfstest.Mem) { disk.IgnoreSyncs(files, !files) })
		require.Error(t, err, "ignoring the syncs of files: %v", files)
	}
}
