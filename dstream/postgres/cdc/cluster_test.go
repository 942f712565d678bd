//go:build integration

package cdc_test

import (
	"context"
	"os"
	"os/signal"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/actors/cluster"
	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/postgres"
	"github.com/millrace/millrace/dstream/postgres/cdc"
	"github.com/millrace/millrace/internal/testing/proctest"
)

func init() { commands["node"] = node }

// node adds what each change does to n into the table mirror, where a lost or doubled change would stay.
func node(args []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	url, slot, checkpoint, etcd := args[0], args[1], args[2], args[3]
	job := dstream.NewContext(50*time.Millisecond, dstream.WithCheckpoint(checkpoint), dstream.WithWorkers(2),
		dstream.WithCluster(cluster.Config{Etcd: []string{etcd}, Name: slot, Address: "127.0.0.1:0", Lease: 2 * time.Second}))
	changes := cdc.Table[item](cdc.Source(job, cdc.Config{URL: url, Slot: slot}), "t")
	steps := dstream.Map(changes, func(c cdc.Change[item]) dstream.Pair[int, int] {
		return dstream.KV(max(c.Row.ID, c.Old.ID), c.Row.N-c.Old.N)
	})
	dstream.ReduceByKey(steps, func(a, b int) int { return a + b }).WriteTo(postgres.UpsertSink(
		postgres.SinkConfig{URL: url, Table: "mirror"},
		postgres.Upsert{Columns: []string{"id", "n"}, Key: []string{"id"}, Add: []string{"n"}},
		func(step dstream.Pair[int, int], _ time.Time) []any { return []any{step.Key, step.Value} }))
	return job.Run(ctx)
}

func TestIntegrationClusterOutlivesItsLeader(t *testing.T) {
	const rows = 500
	etcd := os.Getenv("MILLRACE_ETCD")
	require.NotEmpty(t, etcd, `run "scripts/servers start etcd" and eval "$(scripts/servers env)"`)
	db, checkpoint := newDatabase(t, filled(rows)+`; create table mirror (like t including all)`), t.TempDir()
	stop := churn(t, db, rows)
	start := func() *proctest.Process {
		return proctest.Start(t, os.Args[0], "node", db.URL, db.cfg.Slot, checkpoint, etcd)
	}
	awaitEpoch := func(p *proctest.Process) {
		const epoch = `coalesce((select max(epoch) from millrace_ledger), 0)`
		before := db.Lines(`select ` + epoch)[0]
		p.Await("a new epoch", func() bool { return db.holds(epoch + ` > ` + before) })
		sum := db.Lines(`select sum(n) from mirror`)[0]
		p.Await("more changes", func() bool { return db.holds(`sum(n) <> ` + sum + ` from mirror`) })
	}
	leader := start()
	leader.Await("the snapshot", func() bool { return db.holds(`count(*) = ` + strconv.Itoa(rows) + ` from mirror`) })
	second := start()
	awaitEpoch(second)
	third := start()
	awaitEpoch(third)
	leader.Kill()
	awaitEpoch(second)
	stop()
	db.Exec(`insert into t values (0, 1)`)
	second.Await("the last change", func() bool { return db.holds(`exists (select from mirror where id = 0)`) })
	assert.Equal(t, db.Lines(`table t order by id`), db.Lines(`table mirror order by id`))
	third.Stop()
	second.Stop()
}
