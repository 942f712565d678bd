//go:build integration

package cdc_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/postgres/cdc"
	"github.com/millrace/millrace/dstream/streamtest"
)

func TestIntegrationTableThatCannotBeFollowedIsRefused(t *testing.T) {
	for want, setup := range map[string]string{
		"no such table":                      `select`,
		"not an ordinary table":              `create view t as select 1 id, 1 n`,
		"it is partitioned":                  `create table t (id int primary key, n int) partition by hash (id)`,
		"nothing identifies its rows":        `create table t (id int, n int)`,
		"no column for the field N":          `create table t (id int primary key)`,
		`fits both`:                          `create table t (id int primary key, n int, "N" int)`,
		`the column "n" is generated`:        `create table t (id int primary key, n int generated always as (id) stored)`,
		`no field for the column "k"`:        `create table t (id int, n int, k int primary key)`,
		"to a pointer if the column has nul": items + `update t set n = null`,
		"is not in the publication":          items + `create publication SLOT`,
		"leaves out some operations":         items + `create publication SLOT for table t with (publish = 'insert')`,
		"operations, rows":                   items + `create publication SLOT for table t where (id > 0)`,
		"rows or columns":                    items + `create publication SLOT for table t (id)`,
	} {
		t.Run(want, func(t *testing.T) {
			db := newDatabase(t, `select`)
			db.Exec(strings.ReplaceAll(setup, "SLOT", db.Name))
			j := newJob[item](db)
			assert.ErrorContains(t, j.failure(), want)
			assert.Empty(t, j.all())
		})
	}
}

func TestIntegrationChangeThatTheServerDoesNotReportEndsTheJob(t *testing.T) {
	const converted = `the column "n" of the table t was replaced or converted`
	for _, c := range []struct{ statements, want string }{
		{`alter table t alter n type bigint`, converted},
		{`alter table t alter n type int using n * 100`, converted},
		{`alter table t alter id type int using id + 1`, `the column "id"`},
		{`alter table t drop n; alter table t add n int default 3`, converted},
		{`drop table t; ` + items + `alter publication SLOT add table t`, "was created again"},
		{`alter publication SLOT drop table t; delete from t; alter publication SLOT add table t`, "out of the publication for a time"},
		{`alter publication SLOT set (publish = 'insert'); delete from t; alter publication SLOT set (publish = 'insert, update, delete, truncate')`,
			"options were set"},
	} {
		for name, running := range map[string]bool{"running": true, "stopped": false} {
			t.Run(name+" "+c.statements, func(t *testing.T) {
				db := newDatabase(t, items+`alter table t alter id set default 0`)
				j := newJob[item](db)
				j.await(1)
				if !running {
					require.NoError(t, j.Close())
				}
				db.Exec(strings.ReplaceAll(c.statements, "SLOT", db.Name) + `; insert into t values (5, 5)`)
				err := j.failure()
				assert.ErrorIs(t, err, cdc.ErrLost)
				assert.ErrorContains(t, err, c.want)
				assert.Len(t, j.all(), 1)
			})
		}
	}
}

func TestIntegrationLostSlotEndsTheJob(t *testing.T) {
	for want, lose := range map[string]func(*database){
		"the slot does not exist": (*database).DropSlot,
		"created again": func(db *database) {
			db.DropSlot()
			db.Exec(`select pg_create_logical_replication_slot(current_schema(), 'pgoutput')`)
		},
		"max_slot_wal_keep_size": func(db *database) {
			defer db.Exec(`select pg_reload_conf()`)
			defer db.Exec(`alter system reset max_slot_wal_keep_size`)
			db.Exec(`alter system set max_slot_wal_keep_size = 0`)
			db.Exec(`select pg_reload_conf()`)
			require.Eventually(db.t, func() bool {
				db.Exec(`select pg_switch_wal(); checkpoint`)
				return db.holds(`wal_status = 'lost' from pg_replication_slots where slot_name = current_schema()`)
			}, time.Minute, 10*time.Millisecond)
		},
		"belongs to the slot": func(db *database) { db.cfg.Slot = "another" },
	} {
		t.Run(want, func(t *testing.T) {
			db := newDatabase(t, items)
			j := newJob[item](db)
			j.await(1)
			require.NoError(t, j.Close())
			db.Exec(`insert into t values (2, 20)`)
			lose(db)
			err := deploy[item](db, j.Redeploy()).failure()
			assert.ErrorIs(t, err, cdc.ErrLost)
			assert.ErrorContains(t, err, want)
		})
	}
}

func TestIntegrationSlotAndCheckpointMustMatch(t *testing.T) {
	db, checkpoint, backup := newDatabase(t, items), t.TempDir(), filepath.Join(t.TempDir(), "backup")
	j := deploy[item](db, streamtest.New(time.Second, dstream.WithCheckpoint(checkpoint)))
	j.await(1)
	require.NoError(t, j.Close())
	require.NoError(t, os.CopyFS(backup, os.DirFS(checkpoint)))
	db.Exec(`insert into t values (2, 20)`)
	j.await(2)
	require.NoError(t, j.Close())

	assert.ErrorContains(t, newJob[item](db).failure(), "this job has no checkpoint of it")
	assert.ErrorContains(t, deploy[item](db, j.Redeploy(dstream.WithCheckpoint(backup))).failure(), "the checkpoint is an old copy")
	db.Exec(`insert into t values (3, 30)`)
	j.await(3)
}

func TestIntegrationSnapshotThatLostRowsEndsTheJob(t *testing.T) {
	for _, damage := range []string{`drop table STAGED`, `delete from STAGED where n = 1990`} {
		t.Run(damage, func(t *testing.T) {
			db := newDatabase(t, filled(2000))
			j := newJob[item](db, dstream.WithMemory(64<<10))
			j.crashInRecords(0)
			db.Exec(strings.ReplaceAll(damage, "STAGED", "millrace_"+db.Name))
			assert.ErrorContains(t, j.failure(), "rows of the snapshot are gone")
		})
	}
}

func TestIntegrationWrongWALLevelIsNamed(t *testing.T) {
	db := newDatabase(t, items)
	t.Cleanup(func() { db.Outage(func() {}) })
	t.Setenv("MILLRACE_POSTGRES_WAL_LEVEL", "replica")
	db.Outage(func() {})
	assert.ErrorContains(t, newJob[item](db).failure(), "wal_level is replica; run ALTER SYSTEM SET wal_level = logical")
}

func TestIntegrationWrongLoginEndsTheJob(t *testing.T) {
	db := newDatabase(t, items)
	db.cfg.URL = db.URL + "&password=wrong"
	assert.ErrorContains(t, newJob[item](db).failure(), "password authentication failed")
	db.cfg.URL = db.Pooled()
	assert.ErrorContains(t, newJob[item](db).failure(), "unsupported startup parameter")
}
