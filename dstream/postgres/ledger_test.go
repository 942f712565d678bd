//go:build integration

package postgres_test

import (
	"context"
	"errors"
	"os"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/postgres"
	"github.com/millrace/millrace/dstream/streamtest"
)

// ones adds 1 to the key "a" in each batch.
func ones(p *streamtest.Pipeline, cfg postgres.SinkConfig) *streamtest.Pipeline {
	one := []row{{"a", 1}}
	streamtest.Batches(p, one, one, one, one, one, one).WriteTo(adder(cfg))
	return p
}

func checkpointed(dir string) *streamtest.Pipeline {
	return streamtest.New(time.Second, dstream.WithCheckpoint(dir))
}

func TestIntegrationReplayAddsNothingTwice(t *testing.T) {
	db := newDatabase(t)
	p := ones(checkpointed(t.TempDir()), db.config())
	require.NoError(t, errors.Join(p.CrashInBatch(), p.CrashInBatch(), p.Advance(1), p.Crash()))
	assert.Equal(t, []string{"a\t3"}, db.rows())
}

func TestIntegrationLedgerAndCheckpointMustMatch(t *testing.T) {
	for name, next := range map[string]func(db database, p *streamtest.Pipeline, oldCopy string) *streamtest.Pipeline{
		"a fresh checkpoint": func(db database, p *streamtest.Pipeline, _ string) *streamtest.Pipeline {
			return ones(p.Redeploy(dstream.WithCheckpoint(t.TempDir())), db.config())
		},
		"an old checkpoint": func(db database, p *streamtest.Pipeline, oldCopy string) *streamtest.Pipeline {
			return ones(p.Redeploy(dstream.WithCheckpoint(oldCopy)), db.config())
		},
		"a fresh ledger": func(db database, p *streamtest.Pipeline, _ string) *streamtest.Pipeline {
			db.Exec(`drop table millrace_ledger`)
			return p
		},
		"an old ledger": func(db database, p *streamtest.Pipeline, _ string) *streamtest.Pipeline {
			db.Exec(`update millrace_ledger set batch_time = batch_time - interval '1 second'`)
			return p
		},
	} {
		db, dir, oldCopy := newDatabase(t), t.TempDir(), t.TempDir()
		p := ones(checkpointed(dir), db.config())
		require.NoError(t, errors.Join(p.Advance(1), p.Crash(), os.CopyFS(oldCopy, os.DirFS(dir)), p.Advance(2), p.Crash()))
		p = next(db, p, oldCopy)
		for range 3 {
			assert.ErrorIs(t, errors.Join(p.Advance(1), p.Crash()), dstream.ErrSinkMismatch, name)
		}
		assert.Equal(t, []string{"a\t3"}, db.rows(), name)
	}
}

func TestIntegrationSuccessorEvictsAndFencesAPausedProcess(t *testing.T) {
	db, rows := newDatabase(t), []row{{"a", 1}}
	old := dstream.Commit{Job: "job", Output: "out", Time: time.UnixMilli(1000), Epoch: 1}
	next := old
	next.Epoch++
	zombie, _ := recovered(t, postgres.Sink(db.config(), func(ctx context.Context, tx pgx.Tx, rows []row, at time.Time) error {
		require.NoError(t, insert(ctx, tx, rows, at))
		successor, last := recovered(t, adder(db.config()), next)
		assert.Zero(t, last)
		require.NoError(t, successor.Write(ctx, next, rows))
		return nil
	}), old)
	assert.Error(t, zombie.Write(t.Context(), old, rows))
	assert.ErrorContains(t, zombie.Write(t.Context(), old, rows), "another process has changed")
	_, err := zombie.Recover(t.Context(), old)
	assert.ErrorIs(t, err, dstream.ErrFenced)
	assert.Equal(t, []string{"a\t1"}, db.rows())
}

func TestIntegrationJobsSetUpTogether(t *testing.T) {
	db, results := newDatabase(t), make(chan error)
	const tables = "abcd"
	for _, table := range tables {
		go func() {
			_, err := write(postgres.CopySink(postgres.SinkConfig{
				URL: db.URL, Table: string(table),
				Setup: `create table if not exists shared (); select pg_sleep(0.05); create table ` + string(table) + ` (k text)`,
			}, kn[:1], itself), []row{{"a"}})
			results <- err
		}()
	}
	for range tables {
		assert.NoError(t, <-results)
	}
	assert.Len(t, db.Lines(`table millrace_ledger`), len(tables))
}

func TestIntegrationNeedsNoRightToCreate(t *testing.T) {
	db := newDatabase(t)
	_, err := write(adder(db.config()), []row{{"a", 1}})
	require.NoError(t, err)
	role := db.Name
	db.Exec(`create role ` + role + ` login password 'test'; grant usage on schema ` + db.Name + ` to ` + role +
		`; grant select, insert, update on t, millrace_ledger to ` + role)
	defer db.Exec(`drop owned by ` + role + `; drop role ` + role)
	_, err = write(adder(postgres.SinkConfig{URL: db.URL + "&password=test&user=" + role, Table: "t"}), []row{{"a", 1}})
	require.NoError(t, err)
	assert.Equal(t, []string{"a\t2"}, db.rows())
}

func TestIntegrationLedgerVersion1(t *testing.T) {
	fixture, err := os.ReadFile("testdata/v1/ledger.sql")
	require.NoError(t, err)
	stored, written := newDatabase(t), newDatabase(t)
	stored.Exec(string(fixture))
	c := dstream.Commit{Job: "5f0c8d2e", Output: "out", Time: time.UnixMilli(1700000000123), Epoch: 3}
	reader, last := recovered(t, adder(stored.config()), c)
	assert.Equal(t, c, last)

	writer, _ := recovered(t, adder(written.config()), c)
	require.NoError(t, writer.Write(t.Context(), c, []row{{"a", 1}}))
	const entries = `select to_json(l) from millrace_ledger l`
	assert.Equal(t, stored.Lines(entries), written.Lines(entries))

	stored.Exec(`update millrace_ledger set version = 2`)
	_, err = reader.Recover(t.Context(), c)
	assert.ErrorIs(t, err, dstream.ErrNewerFormat)
}
