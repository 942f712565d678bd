//go:build integration

package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/postgres"
	"github.com/millrace/millrace/dstream/streamtest"
)

func insert(ctx context.Context, tx pgx.Tx, rows []row, _ time.Time) error {
	for _, r := range rows {
		if _, err := tx.Exec(ctx, `insert into t values ($1, $2)`, r...); err != nil {
			return err
		}
	}
	return nil
}

// kinds makes each kind of sink, for a table whose first column is its key.
var kinds = map[string]func(postgres.SinkConfig, []string, func(row, time.Time) []any) dstream.Sink[row]{
	"copy": postgres.CopySink[row],
	"upsert": func(cfg postgres.SinkConfig, columns []string, values func(row, time.Time) []any) dstream.Sink[row] {
		return postgres.UpsertSink(cfg, postgres.Upsert{Columns: columns, Key: columns[:1]}, values)
	},
}

func TestIntegrationExamples(t *testing.T) {
	db := newDatabase(t)
	t.Setenv("DATABASE_URL", db.URL)
	db.Exec(`create table stock as values ('nail', 10), ('screw', 10); alter table stock rename column1 to item; alter table stock rename column2 to units`)
	ExampleCopySink()
	ExampleUpsertSink()
	ExampleSink()
	assert.Equal(t, []string{"1\t/cart\t1", "1\t/pay\t1", "2\t/cart\t2", "2\t/pay\t1"},
		db.Lines(`select extract(epoch from window_end)::int, route, requests from route_counts order by 1, 2`))
	assert.Equal(t, []string{"acme\t1970-01\t5"}, db.Lines(`table billing`))
	assert.Equal(t, []string{"nail\t8", "screw\t9"}, db.Lines(`table stock order by 1`))
}

func TestIntegrationUpsert(t *testing.T) {
	db := newDatabase(t)
	db.Exec(`alter table t add latest text, add other int default 7`)
	many := make([]row, 5000)
	for i := range many {
		many[i] = row{"many", 1, fmt.Sprint(i)}
	}
	reused := make(row, 3)
	_, err := write(postgres.UpsertSink(db.config(), postgres.Upsert{Columns: []string{"k", "n", "latest"}, Key: kn[:1], Add: kn[1:]},
		func(r row, _ time.Time) []any { return append(reused[:0], r...) }),
		[]row{{"a", 1, "x"}, {"b", nil, "x"}, {"a", 2, "y"}}, nil, []row{{"a", nil, nil}, {"b", 5, "z"}}, many)
	require.NoError(t, err)
	assert.Equal(t, []string{"a\t3\t\t7", "b\t5\tz\t7", "many\t5000\t4999\t7"}, db.Lines(`table t order by k`))

	_, err = write(kinds["upsert"](db.config(), kn[:1], itself), []row{{"a"}, {"c"}})
	require.NoError(t, err)
	assert.Equal(t, []string{"a\t3", "b\t5", "c\t", "many\t5000"}, db.rows())
}

func TestIntegrationNamesAndValuesStayText(t *testing.T) {
	const odd = `It's "odd"; --.$1 %s\é`
	name := pgx.Identifier{odd}.Sanitize()
	for kind, sink := range kinds {
		db := newDatabase(t)
		db.Exec(`create type mood as enum ('calm'); create table ` + name + ` (` + name + ` text primary key, "select" mood)`)
		cfg := postgres.SinkConfig{URL: db.URL + "_absent", Schema: db.Name, Table: odd, Ledger: odd + "2"}
		p := streamtest.New(time.Second)
		streamtest.Batches(p, []row{{odd + "\n\\.\n", "calm"}}).WriteTo(sink(cfg, []string{odd, "select"}, itself)).Named(odd)
		require.NoError(t, errors.Join(p.Advance(1), p.Close()), kind)
		assert.Equal(t, []string{odd + "\n\\.\n\tcalm"}, db.Lines(`table `+name), kind)
		assert.Equal(t, []string{odd + "\t" + odd}, db.Lines(`select target, output from `+pgx.Identifier{cfg.Ledger}.Sanitize()), kind)
	}
}

func TestIntegrationErrorThatCannotPassEndsTheJob(t *testing.T) {
	db := newDatabase(t)
	db.Exec(`alter table t add check (n >= 0)`)
	for kind, sink := range kinds {
		fails := func(want string, sink dstream.Sink[row], rows ...row) error {
			stats, err := write(sink, rows)
			assert.ErrorContains(t, err, want, kind)
			assert.Zero(t, stats.Restarts, "%s: %v", kind, err)
			assert.Empty(t, db.rows(), kind)
			assert.Empty(t, db.Lines(`select from millrace_ledger where batch_time is not null`), kind)
			return err
		}
		var answer *pgconn.PgError
		require.ErrorAs(t, fails(`column "absent"`, sink(db.config(), []string{"k", "absent"}, itself)), &answer)
		assert.Equal(t, "42703", answer.Code)
		for want, bad := range map[string]row{
			"Failing row contains (b, -1)": {"b", -1},
			"invalid byte sequence":        {"\xff", 1},
			"0x00":                         {"\x00", 1},
			"unable to encode":             {"b", struct{}{}},
			"1 values for the 2 columns":   {"b"},
		} {
			_ = fails(want, sink(db.config(), kn, itself), row{"a", 1}, bad)
		}
		for want, cfg := range map[string]postgres.SinkConfig{
			`relation "T" does not exist`:    {URL: db.URL, Table: "T"},
			"running Setup":                  {URL: db.URL, Table: "t", Setup: "create tabel"},
			"password authentication failed": {URL: db.URL + "&password=wrong", Table: "t"},
			`"absent" does not exist`:        {URL: db.URL + "&dbname=absent", Table: "t"},
			"refused TLS":                    {URL: strings.Replace(db.URL, "sslmode=disable", "sslmode=require", 1), Table: "t"},
		} {
			_ = fails(want, sink(cfg, kn, itself))
		}
		panics := sink(db.config(), kn, func(row, time.Time) []any { panic("no values") })
		assert.ErrorAs(t, fails("no values", panics, row{}), new(*dstream.PanicError))
	}

	own := errors.New("the function's own")
	_, err := write(postgres.Sink(db.config(), func(ctx context.Context, tx pgx.Tx, rows []row, at time.Time) error {
		return errors.Join(insert(ctx, tx, rows, at), own)
	}), []row{{"a", 1}})
	assert.ErrorIs(t, err, own)
	assert.Empty(t, db.rows())
}

func TestIntegrationPassingErrorIsTriedAgain(t *testing.T) {
	raise := func(code string) string { return `do $$ begin raise sqlstate '` + code + `'; end $$` }
	for name, trouble := range map[string]string{
		"a deadlock":          raise("40P01"),
		"a full disk":         raise("53100"),
		"a standby":           `set transaction read only; delete from t`,
		"a statement timeout": `set statement_timeout = 1; select pg_sleep(60)`,
		"the sink's Timeout":  `select pg_sleep(60)`,
		"a lost connection":   `select pg_terminate_backend(pg_backend_pid())`,
		"a lost answer":       `commit; select pg_terminate_backend(pg_backend_pid())`,
	} {
		db := newDatabase(t)
		cfg := db.config()
		if name == "the sink's Timeout" {
			cfg.Timeout = 2 * time.Second
		}
		stats, err := write(postgres.Sink(cfg, func(ctx context.Context, tx pgx.Tx, rows []row, at time.Time) error {
			if err := insert(ctx, tx, rows, at); err != nil {
				return err
			}
			sql := trouble
			trouble = "select"
			_, err := tx.Exec(ctx, sql)
			return err
		}), []row{{"a", 1}}, []row{{"b", 2}})
		require.NoError(t, err, name)
		assert.Positive(t, stats.Restarts, name)
		assert.Equal(t, []string{"a\t1", "b\t2"}, db.rows(), name)
	}
}

func TestIntegrationColumnChangesItsTypeWhileRunning(t *testing.T) {
	for kind, sink := range kinds {
		db := newDatabase(t)
		p := streamtest.New(time.Second)
		streamtest.Batches(p, []row{{"a", 1}}, []row{{"b", 2}}).WriteTo(sink(db.config(), kn, itself))
		require.NoError(t, p.Advance(1))
		db.Exec(`alter table t alter n type double precision`)
		require.NoError(t, errors.Join(p.Advance(1), p.Close()))
		assert.Equal(t, []string{"a\t1", "b\t2"}, db.rows(), kind)
	}
}

func TestIntegrationCommitsAreSynchronous(t *testing.T) {
	cfg := newDatabase(t).config()
	for setting, want := range map[string]string{"off": "on", "remote_apply": "remote_apply"} {
		cfg.BeforeConnect = func(_ context.Context, settings *pgx.ConnConfig) error {
			settings.RuntimeParams["synchronous_commit"] = setting
			return nil
		}
		var got string
		_, err := write(postgres.Sink(cfg, func(ctx context.Context, tx pgx.Tx, _ []row, _ time.Time) error {
			return tx.QueryRow(ctx, `show synchronous_commit`).Scan(&got)
		}), []row{{}})
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestIntegrationOutageHoldsInputBack(t *testing.T) {
	db := newDatabase(t)
	job := dstream.NewContext(20*time.Millisecond, dstream.WithMemory(64<<10), dstream.WithLogger(quiet))
	keys, in := dstream.NewPush[string](job)
	dstream.Map(keys, func(k string) row { return row{k[:1], 1} }).WriteTo(adder(db.config()))
	require.NoError(t, job.Start())
	defer job.Stop()
	accepted, record := 1, strings.Repeat("a", 1024)
	db.Outage(func() {
		require.NoError(t, in.Push(t.Context(), record))
		require.Eventually(t, func() bool { return job.Stats().Restarts > 0 }, time.Minute, time.Millisecond)
		var err error
		for err = in.TryPush(t.Context(), record); err == nil && accepted < 200; err = in.TryPush(t.Context(), record) {
			accepted++
		}
		require.ErrorIs(t, err, dstream.ErrFull)
	})
	in.Close()
	require.NoError(t, job.Wait(t.Context()))
	assert.Equal(t, []string{fmt.Sprint("a\t", accepted)}, db.rows())
}
