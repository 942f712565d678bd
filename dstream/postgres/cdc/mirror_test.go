//go:build integration

package cdc_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/postgres/cdc"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/dstream/table"
)

// mirrorJob keeps a mirror of the table t.
type mirrorJob[K comparable, R any] struct {
	*job[R]
	view *table.View[K, R]
}

func newMirror[K comparable, R any](db *database) mirrorJob[K, R] {
	return deployMirror[K, R](db, streamtest.New(time.Second, dstream.WithCheckpoint(db.t.TempDir()), dstream.WithWorkers(3)))
}

func deployMirror[K comparable, R any](db *database, p *streamtest.Pipeline) mirrorJob[K, R] {
	db.t.Cleanup(func() { _ = p.Crash() }) // a test that cares has seen the error
	view := cdc.Mirror[K, R](cdc.Source(p.Context(), db.cfg).Named("shop"), "t").View()
	return mirrorJob[K, R]{&job[R]{Pipeline: p, db: db, recorder: new(recorder[cdc.Change[R]])}, view}
}

// expect waits until the mirror has the row with the key last, and compares all its keys and rows with a query's lines.
func (j mirrorJob[K, R]) expect(last K, query string) {
	j.db.t.Helper()
	require.NoError(j.db.t, j.advanceUntil(func() bool {
		_, found := j.view.Get(last)
		return found
	}))
	var lines []string
	for key, row := range j.view.All() {
		lines = append(lines, fmt.Sprint(key, "\t", row))
	}
	require.Equal(j.db.t, slices.Sorted(slices.Values(j.db.Lines(query))), slices.Sorted(slices.Values(lines)))
}

const itemLines = `select id, format('{%s %s}', id, n) from t`

func TestIntegrationMirrorEqualsItsTableAfterEveryKindOfChange(t *testing.T) {
	for _, identity := range []string{"default", "full"} {
		t.Run(identity, func(t *testing.T) {
			db := newDatabase(t, filled(20)+`; alter table t replica identity `+identity)
			j, random := newMirror[int, item](db), rand.New(rand.NewPCG(1, 2))
			j.expect(20, itemLines)
			statements := []string{
				`insert into t select i, %[2]d from generate_series(%[1]d, %[1]d + 5) i on conflict do nothing`,
				`update t set n = n + %[2]d where id <= %[1]d`,
				`update t set id = %[2]d where id = %[1]d and not exists (select from t where id = %[2]d)`,
				`delete from t where id in (%d, %d)`,
			}
			for round := range 8 {
				for step := range 20 {
					db.Exec(fmt.Sprintf(statements[random.IntN(len(statements))], random.IntN(30), random.IntN(30)))
					if round%3 == 1 && step == 10 {
						db.Exec(`insert into t values (50, 1); truncate t; insert into t values (51, 1)`)
					}
				}
				db.Exec(fmt.Sprintf(`insert into t values (%d, 0)`, 100+round))
				if round%2 == 1 {
					require.NoError(t, j.CrashInBatch())
				}
				j.expect(100+round, itemLines)
			}
		})
	}
}

type line struct {
	Basket int
	Item   string
	Count  int
}

const lines = `create table t (basket int, item text, count int, primary key (item, basket)); insert into t values (1, 'a', 1), (1, 'b', 2), (2, 'a', 3);`

func TestIntegrationMirrorWithAKeyOfTwoColumns(t *testing.T) {
	type key struct {
		Basket int
		Item   string
	}
	const query = `select format('{%s %s}', basket, item), format('{%s %s %s}', basket, item, count) from t`
	db := newDatabase(t, lines)
	j := newMirror[key, line](db)
	j.expect(key{2, "a"}, query)
	db.Exec(`delete from t where count = 3; update t set count = 5 where count = 1; update t set item = 'c' where item = 'b'`)
	j.expect(key{1, "c"}, query)
}

func TestIntegrationMirrorWhoseKeysCouldCollideIsRefused(t *testing.T) {
	type part struct{ Basket int }
	type more = line
	const whole = "must be a struct{ Basket int; Item string }"
	assert.ErrorContains(t, newMirror[int, line](newDatabase(t, lines)).failure(), whole)
	assert.ErrorContains(t, newMirror[part, line](newDatabase(t, lines)).failure(), whole)
	assert.ErrorContains(t, newMirror[more, line](newDatabase(t, lines)).failure(), whole)
	assert.ErrorContains(t, newMirror[int8, item](newDatabase(t, items)).failure(), "must have the type int of that field, and not int8")
	const full = `; alter table t replica identity full`
	for want, setup := range map[string]string{
		"give the table a primary key": `create table t (id int, n int)` + full,
		"not deferrable":               `create table t (id int primary key deferrable, n int)` + full,
		`no field for the column "k"`:  `create table t (id int, n int, k int primary key)` + full,
	} {
		assert.ErrorContains(t, newMirror[int, item](newDatabase(t, setup)).failure(), want)
	}
	type day struct{ At time.Time }
	assert.ErrorContains(t, newMirror[time.Time, day](newDatabase(t, `create table t (at timestamptz primary key)`)).failure(), "time.Time")
}

func TestIntegrationMirrorEndsTheJobWhenItsKeyChanges(t *testing.T) {
	const byN = `alter table t alter n set not null; create unique index by_n on t (n); alter table t replica identity using index by_n;`
	for want, statements := range map[string]string{
		`was ["id"] and is now ["n"]`:     byN,
		"was not in the replica identity": byN + `delete from t; alter table t replica identity default`,
	} {
		t.Run(want, func(t *testing.T) {
			db := newDatabase(t, items)
			j := newMirror[int, item](db)
			j.expect(1, itemLines)
			require.NoError(t, j.Close())
			db.Exec(statements)
			err := j.failure()
			assert.ErrorIs(t, err, cdc.ErrLost)
			assert.ErrorContains(t, err, want)
		})
	}
}

func TestIntegrationMirrorThatHasMissedTheSnapshotEndsTheJob(t *testing.T) {
	db := newDatabase(t, items)
	j := newJob[item](db)
	j.await(1)
	require.NoError(t, j.Close())
	err := deployMirror[int, item](db, j.Redeploy()).failure()
	assert.ErrorIs(t, err, cdc.ErrLost)
	assert.ErrorContains(t, err, "is new to the program")
}
