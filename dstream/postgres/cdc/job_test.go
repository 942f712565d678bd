//go:build integration

package cdc_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/postgres/cdc"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/internal/testing/pgtest"
	"github.com/millrace/millrace/rdd"
)

// item is a row of the table t.
type item struct {
	ID int
	N  int
}

// database is a schema of the test's own, with a slot.
type database struct {
	*pgtest.Schema
	t   testing.TB
	cfg cdc.Config
}

func newDatabase(t testing.TB, setup string) *database {
	db := &database{Schema: pgtest.New(t), t: t}
	db.cfg = cdc.Config{URL: db.URL, Slot: db.Slot()}
	db.Exec(setup)
	return db
}

const items = `create table t (id int primary key, n int); insert into t values (1, 10);`

func (db *database) holds(condition string) bool { return db.Lines("select " + condition)[0] == "t" }

// job records the changes to the table t.
type job[R any] struct {
	*streamtest.Pipeline
	*recorder[cdc.Change[R]]
	db     *database
	source *cdc.Database
}

func newJob[R any](db *database, options ...dstream.Option) *job[R] {
	return deploy[R](db, streamtest.New(time.Second, append(options, dstream.WithCheckpoint(db.t.TempDir()))...))
}

func deploy[R any](db *database, p *streamtest.Pipeline) *job[R] {
	db.t.Cleanup(func() { _ = p.Crash() }) // a test that cares has seen the error
	source := cdc.Source(p.Context(), db.cfg).Named("shop")
	return &job[R]{p, record(db.t, cdc.Table[R](source, "t")), db, source}
}

// advanceUntil runs batches until done returns true, or the job fails. It waits for the server, in real time.
func (j *job[R]) advanceUntil(done func() bool) error {
	j.db.t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		require.True(j.db.t, time.Now().Before(deadline), "waited a minute, and have %d changes", len(j.all()))
		if err := j.Advance(1); err != nil {
			return err
		}
	}
	return nil
}

// await returns the changes, once there are n.
func (j *job[R]) await(n int) []cdc.Change[R] {
	j.db.t.Helper()
	require.NoError(j.db.t, j.advanceUntil(func() bool { return len(j.all()) >= n }))
	require.Len(j.db.t, j.all(), n)
	return j.all()
}

// failure returns the error with which the job ends.
func (j *job[R]) failure() error {
	j.db.t.Helper()
	return j.advanceUntil(func() bool { return false })
}

// recorder keeps a stream's batches, and fails the test if a replay differs from the first run.
type recorder[T any] struct {
	mu       sync.Mutex
	byTime   map[int64][]T
	replayed int // records
}

func record[T any](t testing.TB, s *dstream.DStream[T]) *recorder[T] {
	r := &recorder[T]{byTime: map[int64][]T{}}
	s.ForeachRDD(func(ctx context.Context, batch *rdd.RDD[T], at time.Time) error {
		records, err := batch.Collect(ctx)
		if err != nil {
			return err
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		if first, again := r.byTime[at.UnixMilli()]; again {
			assert.Equal(t, first, records, "the replay of %v", at)
			r.replayed += len(records)
		}
		r.byTime[at.UnixMilli()] = records
		return nil
	})
	return r
}

// batches returns those that have records.
func (r *recorder[T]) batches() (batches [][]T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, at := range slices.Sorted(maps.Keys(r.byTime)) {
		if len(r.byTime[at]) > 0 {
			batches = append(batches, r.byTime[at])
		}
	}
	return batches
}

func (r *recorder[T]) all() []T { return slices.Concat(r.batches()...) }

// told returns a line for each change, with its old and its new row.
func told[R any](changes []cdc.Change[R]) (lines []string) {
	for _, c := range changes {
		lines = append(lines, fmt.Sprint(c.Op, " ", c.Old, " ", c.Row))
	}
	return lines
}
