//go:build integration

package cdc_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
)

func TestIntegrationASavepointGoesOnFromACopyOfTheSlot(t *testing.T) {
	db := newDatabase(t, items)
	slot, spare := db.cfg.Slot, db.cfg.Slot+"_copy"
	copySlot := func(from, to string) {
		db.Exec(fmt.Sprintf(`select pg_copy_logical_replication_slot('%s', '%s')`, from, to))
	}
	j := newJob[item](db)
	j.await(1)
	require.NoError(t, j.Close())
	savepoint := dstream.Dir(t.TempDir())
	copySlot(slot, spare)
	t.Cleanup(func() { db.Exec(fmt.Sprintf(`select pg_drop_replication_slot('%s')`, spare)) })
	_, err := j.Context().Savepoint(t.Context(), savepoint)
	require.NoError(t, err)

	db.Exec(`insert into t values (2, 20)`)
	j = deploy[item](db, j.Redeploy())
	j.await(1)
	require.NoError(t, j.Close())

	restore := func() *job[item] {
		dir := t.TempDir()
		require.NoError(t, dstream.Restore(t.Context(), savepoint, dstream.Dir(dir)))
		return deploy[item](db, j.Redeploy(dstream.WithCheckpoint(dir)))
	}
	require.ErrorContains(t, restore().failure(), "pg_copy_logical_replication_slot")
	db.DropSlot()
	copySlot(spare, slot)
	assert.Equal(t, []string{"insert {0 0} {2 20}"}, told(restore().await(1)))
}
