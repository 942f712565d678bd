package engine

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/record"
)

type entry = record.Pair[string, int]

func jobEnv(room *Room) *Env {
	return &Env{Layout: Layout{Nodes: 1, Workers: 3}, Threads: 2, Activity: &Activity{}, Room: room}
}

// roomOf returns a room in a process that uses no memory and may have limit bytes.
func roomOf(t *testing.T, allowance, limit int64) *Room {
	return &Room{
		Allowance: allowance, Dir: t.TempDir(),
		Gauge:  func() (int64, int64) { return 0, limit },
		Report: func(err error) { t.Errorf("reported: %v", err) },
	}
}

// entries returns n pairs over a number of keys.
func entries(env *Env, n, keys int) *Data {
	all := make([]entry, n)
	for i := range all {
		all[i] = entry{Key: fmt.Sprint("key", i%keys), Value: i}
	}
	return FromSlice(env, raw.TypeFor[entry](), raw.Erase(all))
}

// storingEverywhere passes pairs through each kind of stage that stores them.
func storingEverywhere(t *testing.T, env *Env) []record.Pair[string, []int] {
	op, key := NewOp("Test"), table.KeyFor[string]()
	d := Cache(op, MapLoop(func(e entry) entry { return e }).Apply(op, entries(env, 20_000, 7)))
	d = Sort(op, Repartition(op, d, 5), NewComparer(func(a, b entry) int { return cmp.Compare(b.Value, a.Value) }))
	groups, err := Collect(t.Context(), op, GroupByKey(op, key, d))
	require.NoError(t, err)
	return raw.As[record.Pair[string, []int]](groups)
}

func TestSpillingChangesNoResult(t *testing.T) {
	room := roomOf(t, 64<<10, math.MaxInt64)
	assert.Equal(t, storingEverywhere(t, jobEnv(nil)), storingEverywhere(t, jobEnv(room)))
	assert.Greater(t, room.file.size.Load(), int64(1<<20))
	names, err := os.ReadDir(room.Dir)
	require.NoError(t, err)
	assert.Empty(t, names, "a kill would leave nothing behind")
}

func TestEachBatchHasTheWholeAllowance(t *testing.T) {
	env := jobEnv(roomOf(t, 4<<20, math.MaxInt64))
	for batch := range int64(5) {
		env.BeginBatch(batch)
		storingEverywhere(t, env)
		assert.Nil(t, env.Room.file)
	}
}

func TestRecordsStayInMemoryIfTheyCannotBeSpilled(t *testing.T) {
	for name, spoil := range map[string]func(*Room){
		"no directory": func(r *Room) { r.Dir = filepath.Join(r.Dir, "missing") },
		"a full file":  func(r *Room) { r.Allowance = 1 << 10 },
	} {
		t.Run(name, func(t *testing.T) {
			var reports atomic.Int64
			room := roomOf(t, 64<<10, math.MaxInt64)
			room.Report = func(error) { reports.Add(1) }
			spoil(room)
			assert.Equal(t, storingEverywhere(t, jobEnv(nil)), storingEverywhere(t, jobEnv(room)))
			assert.Equal(t, int64(1), reports.Load())
		})
	}
}

func TestAJoinThatCannotBeCollectedNamesTheOperator(t *testing.T) {
	env, sink := jobEnv(roomOf(t, 1<<20, 8<<20)), NewOp("WriteTo")
	join := Joining{Key: table.KeyFor[string](), Type: raw.TypeFor[record.Pair[string, record.Joined[int, int]]]()}
	joined := join.Apply(NewOp("Join"), entries(env, 6000, 1), entries(env, 6000, 1))

	_, err := Collect(t.Context(), sink, joined)
	require.ErrorIs(t, err, ErrNoRoom)
	var blamed *OpError
	require.ErrorAs(t, err, &blamed)
	assert.Same(t, sink, blamed.Op)
}

func TestATaskEndsBeforeMemoryRunsOut(t *testing.T) {
	const limit = 1 << 30
	var used atomic.Int64
	room := roomOf(t, 1<<20, limit)
	room.Gauge = func() (int64, int64) { return used.Load(), limit }
	hoard := NewOp("Hoard")
	d := MapLoop(func(i int) int { used.Add(1 << 9); return i }).
		Apply(hoard, FromSlice(jobEnv(room), raw.TypeFor[int](), raw.Erase(slices.Repeat([]int{0}, 4<<20))))

	err := d.Each(t.Context(), hoard, func(t *Task, p int) error { return d.Scan(t, p, func(raw.Slice) error { return nil }) })
	require.ErrorIs(t, err, ErrNoRoom)
	assert.ErrorContains(t, err, "Hoard")
	assert.Less(t, used.Load(), int64(limit+limit/16))
}
