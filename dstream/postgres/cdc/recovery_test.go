//go:build integration

package cdc_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/postgres/cdc"
	"github.com/millrace/millrace/dstream/streamtest"
)

// crashAfter runs a statement, and crashes in the batch that has its changes.
func (j *job[R]) crashAfter(statement string) {
	j.db.t.Helper()
	before := len(j.all())
	j.db.Exec(statement)
	j.crashInRecords(before)
}

// crashInRecords crashes in batch after batch, each time with longer to wait for input, until there are more than n changes.
func (j *job[R]) crashInRecords(n int) {
	j.db.t.Helper()
	for pause := 20 * time.Millisecond; len(j.all()) == n; pause *= 2 {
		require.Less(j.db.t, pause, time.Minute)
		require.NoError(j.db.t, j.Start())
		time.Sleep(pause)
		require.NoError(j.db.t, j.CrashInBatch())
	}
}

// applied returns the rows that the changes leave. Each must meet the row that the one before has left.
func applied(t *testing.T, changes []cdc.Change[item]) (lines []string) {
	rows := map[int]item{}
	for _, c := range changes {
		if c.Op == cdc.Update || c.Op == cdc.Delete {
			require.Equal(t, rows[c.Old.ID], c.Old)
			delete(rows, c.Old.ID)
		}
		if c.Op == cdc.Insert || c.Op == cdc.Update {
			require.NotContains(t, rows, c.Row.ID)
			rows[c.Row.ID] = c.Row
		}
	}
	for _, id := range slices.Sorted(maps.Keys(rows)) {
		lines = append(lines, fmt.Sprint(id, "\t", rows[id].N))
	}
	return lines
}

// churn has several connections change the table t, in transactions that overlap, until stop is called.
func churn(t *testing.T, db *database, rows int) (stop func()) {
	stopped, cancel := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	for writer := range uint64(3) {
		conn, err := pgx.Connect(t.Context(), db.URL)
		require.NoError(t, err)
		writers.Go(func() {
			ctx, random := context.Background(), rand.New(rand.NewPCG(1, writer))
			defer conn.Close(ctx)
			for stopped.Err() == nil {
				_, err := conn.Exec(ctx, fmt.Sprintf(`delete from t where id = %[1]d and n %% 3 = 2; select pg_sleep(0.005);
					insert into t values (%[1]d, 1) on conflict (id) do update set n = t.n + 1`, 1+random.IntN(rows)))
				assert.NoError(t, err)
			}
		})
	}
	stop = func() {
		cancel()
		writers.Wait()
	}
	t.Cleanup(stop)
	return stop
}

func filled(rows int) string {
	return fmt.Sprintf(`create table t (id int primary key, n int); alter table t replica identity full;
		insert into t select i, i from generate_series(1, %d) i`, rows)
}

func TestIntegrationEachChangeComesOnceAcrossCrashes(t *testing.T) {
	const rows = 2000
	db := newDatabase(t, filled(rows))
	stop := churn(t, db, rows)
	j := newJob[item](db, dstream.WithMemory(64<<10), dstream.WithWorkers(3))
	crashes := map[bool]int{} // by whether the batch ended within the snapshot
	for crashes[false] < 5 {
		j.crashInRecords(len(j.all()))
		crashes[j.all()[len(j.all())-1].Snapshot]++
		require.NoError(t, j.Advance(1))
		require.NoError(t, j.Crash())
	}
	stop()
	db.Exec(`insert into t values (0, 0)`)
	require.NoError(t, j.advanceUntil(func() bool {
		return slices.ContainsFunc(j.all(), func(c cdc.Change[item]) bool { return c.Op == cdc.Insert && c.Row.ID == 0 })
	}))
	assert.Equal(t, db.Lines(`table t order by id`), applied(t, j.all()))
	assert.Greater(t, crashes[true], 1, "crashes in the snapshot")
	assert.Positive(t, j.replayed)
}

func TestIntegrationStartThatWasCutShortBeginsAgain(t *testing.T) {
	db := newDatabase(t, items)
	j := newJob[item](db)
	require.NoError(t, j.Start())
	require.Eventually(t, func() bool {
		return db.holds(`exists (select from pg_index where indrelid = to_regclass('millrace_` + db.Name + `'))`)
	}, time.Minute, 5*time.Millisecond, "the snapshot")
	require.NoError(t, j.Crash())
	db.Exec(`update t set n = 11`)
	assert.Equal(t, []string{"insert {0 0} {1 11}"}, told(newJob[item](db).await(1)))
}

func TestIntegrationSnapshotWaitsForATransactionThatIsOpen(t *testing.T) {
	db := newDatabase(t, items)
	db.Exec(`begin; insert into t values (2, 20)`)
	j := newJob[item](db)
	require.NoError(t, j.advanceUntil(func() bool {
		return db.holds(`exists (select from pg_locks where locktype = 'transactionid' and not granted)`)
	}))
	db.Exec(`commit`)
	assert.Equal(t, []string{"1\t10", "2\t20"}, applied(t, j.await(2)))
}

func (db *database) slotHasPassed(lsn string) bool {
	return db.holds(`confirmed_flush_lsn >= '` + lsn + `' from pg_replication_slots where slot_name = current_schema()`)
}

func (db *database) write(statement string) (lsn string) {
	db.Exec(statement)
	return db.Lines(`select pg_current_wal_flush_lsn()`)[0]
}

func TestIntegrationSlotMovesWithTheCheckpointAndWhileItsTablesAreQuiet(t *testing.T) {
	for name, durable := range map[string]bool{"with a checkpoint": true, "without one": false} {
		t.Run(name, func(t *testing.T) {
			db := newDatabase(t, items+`create table other (n int)`)
			var options []dstream.Option
			if durable {
				options = append(options, dstream.WithCheckpoint(t.TempDir()))
			}
			j := deploy[item](db, streamtest.New(time.Second, options...))
			j.await(1)
			require.NoError(t, j.advanceUntil(func() bool { return db.holds(`to_regclass('millrace_` + db.Name + `') is null`) }))

			changed := db.write(`insert into t values (2, 20)`)
			require.Eventually(t, func() bool {
				return db.holds(`exists (select from pg_stat_replication where write_lsn >= '` + changed + `')`)
			}, time.Minute, 5*time.Millisecond, "the source to report that it has read the change")
			assert.False(t, db.slotHasPassed(changed), "before any batch has it")
			require.NoError(t, j.advanceUntil(func() bool { return db.slotHasPassed(changed) }))

			elsewhere := db.write(`insert into other select generate_series(1, 10000)`)
			require.NoError(t, j.advanceUntil(func() bool { return db.slotHasPassed(elsewhere) }))
			assert.Len(t, j.all(), 2)
		})
	}
}

func TestIntegrationServerRestartsUnderTheJob(t *testing.T) {
	db := newDatabase(t, items)
	j := newJob[item](db)
	j.await(1)
	db.Exec(`insert into t values (2, 20)`)
	db.Outage(func() {}) // while no batch runs, so the server must shut down with a change unconfirmed
	db.Exec(`insert into t values (3, 30)`)
	assert.Equal(t, db.Lines(`table t order by id`), applied(t, j.await(3)))
}

// A server cannot shut down while it has data for a reader that reads none.
func TestIntegrationJobThatTakesNoInputLetsTheServerRestart(t *testing.T) {
	const rows = 200
	db := newDatabase(t, items+`alter table t add padding text`)
	j := newJob[item](db, dstream.WithMemory(4<<10))
	j.await(1)
	db.Exec(fmt.Sprintf(`do $$ begin for i in 2..%d loop insert into t values (i, i, repeat('x', 100000)); commit; end loop; end $$`, rows))
	db.Outage(func() {})
	assert.Equal(t, db.Lines(`select id, n from t order by id`), applied(t, j.await(rows)))
}
