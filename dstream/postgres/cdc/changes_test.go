//go:build integration

package cdc_test

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/postgres/cdc"
)

func TestIntegrationSnapshotAndThenEveryKindOfChange(t *testing.T) {
	for identity, want := range map[string][]string{
		"default": {"update {1 0} {1 11}", "update {2 0} {3 20}", "delete {1 0} {0 0}"},
		"full":    {"update {1 10} {1 11}", "update {2 20} {3 20}", "delete {1 11} {0 0}"},
	} {
		t.Run(identity, func(t *testing.T) {
			db := newDatabase(t, items+`alter table t replica identity `+identity)
			j := newJob[item](db)
			j.await(1)
			db.Exec(`begin; insert into t values (9, 9); rollback`)
			db.Exec(`begin; insert into t values (2, 20); savepoint s; insert into t values (8, 8); rollback to s; commit`)
			db.Exec(`update t set n = 11 where id = 1; update t set id = 3 where id = 2; delete from t where id = 1`)
			db.Exec(`truncate t`)
			changes := j.await(6)
			lines := told(changes)
			assert.Equal(t, []string{"insert {0 0} {1 10}", "insert {0 0} {2 20}"}, lines[:2])
			assert.Equal(t, want, lines[2:5])
			assert.Equal(t, "truncate {0 0} {0 0}", lines[5])
			for i, c := range changes {
				assert.Equal(t, i == 0, c.Snapshot)
				assert.Equal(t, identity == "default" && (c.Op == cdc.Update || c.Op == cdc.Delete), c.KeyOnly)
				assert.WithinDuration(t, time.Now(), c.Time, time.Hour)
				assert.True(t, i == 0 || changes[i-1].Position.Compare(c.Position) < 0)
			}
			assert.Equal(t, changes[2].Position.LSN, changes[4].Position.LSN)
		})
	}
}

func TestIntegrationValuesAreTheSameInTheSnapshotAndInTheLog(t *testing.T) {
	type key struct{ ID int64 }
	type row struct {
		key
		Text, Empty, Padded, Mood, Exact string
		Null                             *string
		Yes                              bool
		Ratio                            float64
		Bytes                            []byte
		CreatedAt, Day                   time.Time
		Wait                             time.Duration
		Tags                             []string
		Doc                              map[string]int
		Raw                              json.RawMessage
		Address                          netip.Addr
		Count                            int    `db:"odd \"Name\""`
		Computed                         string `db:"-"`
	}
	const values = `e'é "a", {b}\\\n', '', 'x', 'glad', 12345678901234567890.123, null, true, 0.1::float8 + 0.2::float8, '\x00ff',
		'2024-03-01 12:00:00.000001+02', '2024-02-03', '90 minutes', '{a,"b c",""}', '{"a": 1}', '[1]', '192.0.2.1', 7, 'no field')`
	db := newDatabase(t, `create type mood as enum ('glad'); create domain count as int;
		create table t (id bigint primary key, text text, empty varchar(5), padded char(3), mood mood, exact numeric, "null" text, yes bool,
			ratio float8, bytes bytea, created_at timestamptz, day date, wait interval, tags text[], doc jsonb, raw json, address inet,
			"odd ""Name""" count, other text);
		insert into t values (1, `+values)
	db.cfg.URL += "&options=-cDateStyle%3DGerman%20-cextra_float_digits%3D-3%20-cbytea_output%3Descape%20-cIntervalStyle%3Diso_8601"
	j := newJob[row](db)
	j.await(1)
	db.Exec(`insert into t values (2, ` + values)
	tenth := 0.1
	for i, c := range j.await(2) {
		c.Row.CreatedAt = c.Row.CreatedAt.UTC()
		assert.Equal(t, row{
			key: key{int64(i + 1)}, Text: "é \"a\", {b}\\\n", Padded: "x  ", Mood: "glad", Exact: "12345678901234567890.123", Yes: true,
			Ratio: tenth + 0.2, Bytes: []byte{0, 255}, CreatedAt: time.Date(2024, 3, 1, 10, 0, 0, 1000, time.UTC),
			Day: time.Date(2024, 2, 3, 0, 0, 0, 0, time.UTC), Wait: 90 * time.Minute, Tags: []string{"a", "b c", ""},
			Doc: map[string]int{"a": 1}, Raw: json.RawMessage("[1]"), Address: netip.MustParseAddr("192.0.2.1"), Count: 7,
		}, c.Row)
	}
}

// A row must not point into a buffer of the connection, which later messages overwrite.
func TestIntegrationRowsKeepTheirBytes(t *testing.T) {
	type row struct {
		ID   int
		Text []byte
		Raw  json.RawMessage
	}
	const rows = 3000
	const fill = `insert into t select i, i, to_json(i) from generate_series(%d, %d) i`
	db := newDatabase(t, `create table t (id int primary key, text text, raw json);`+fmt.Sprintf(fill, 1, rows))
	j := newJob[row](db)
	j.await(rows)
	db.Exec(fmt.Sprintf(fill, rows+1, 2*rows))
	for _, c := range j.await(2 * rows) {
		require.Equal(t, fmt.Sprint(c.Row.ID, c.Row.ID), fmt.Sprintf("%s %s", c.Row.Text, c.Row.Raw))
	}
}

func TestIntegrationUnchangedLargeValue(t *testing.T) {
	type note struct {
		ID, N int
		Body  string
	}
	const notes = `create table t (id int primary key, n int, body text); alter table t alter body set storage external;
		insert into t values (1, 10, repeat('x', 100000));`
	t.Run("comes whole with REPLICA IDENTITY FULL", func(t *testing.T) {
		db := newDatabase(t, notes+`alter table t replica identity full`)
		j := newJob[note](db)
		j.await(1)
		db.Exec(`update t set n = 11`)
		assert.True(t, note{1, 11, strings.Repeat("x", 100000)} == j.await(2)[1].Row)
	})
	t.Run("ends the job otherwise, until its field is gone", func(t *testing.T) {
		db := newDatabase(t, notes)
		j := newJob[note](db)
		j.await(1)
		db.Exec(`update t set n = 11`)
		assert.ErrorContains(t, j.failure(), "ALTER TABLE t REPLICA IDENTITY FULL")
		assert.Len(t, j.all(), 1)
		assert.Equal(t, item{1, 11}, deploy[item](db, j.Redeploy()).await(1)[0].Row)
	})
	t.Run("comes whole in a key", func(t *testing.T) {
		db := newDatabase(t, `create table t (id int, n int, body text primary key); alter table t alter body set storage external;
			insert into t values (1, 10, repeat('x', 2500))`)
		j := newJob[note](db)
		j.await(1)
		db.Exec(`update t set n = 11`)
		assert.Equal(t, note{1, 11, strings.Repeat("x", 2500)}, j.await(2)[1].Row)
	})
}

func TestIntegrationAddedColumn(t *testing.T) {
	type wider struct{ ID, N, Extra int }
	db := newDatabase(t, items+`alter table t replica identity full`)
	j := newJob[item](db)
	j.await(1)
	require.NoError(t, j.Close())
	db.Exec(`insert into t values (2, 20)`)
	db.Exec(`alter table t add extra int not null default 5; insert into t values (3, 30, 6)`)

	assert.ErrorContains(t, deploy[wider](db, j.Redeploy()).failure(), `rows that are still to be read have no column "extra"`)
	j = deploy[item](db, j.Redeploy())
	assert.Equal(t, []string{"insert {0 0} {2 20}", "insert {0 0} {3 30}"}, told(j.await(2)))
	require.NoError(t, j.Close())

	db.Exec(`update t set n = 11 where id = 1`)
	assert.Equal(t, []string{"update {1 10 5} {1 11 5}"}, told(deploy[wider](db, j.Redeploy()).await(1)))
}

func TestIntegrationUpkeepThatChangesNoValueIsFollowed(t *testing.T) {
	type row struct {
		ID, N int
		Name  string
	}
	db := newDatabase(t, `create table t (gone int, id int primary key, name varchar(5)); insert into t values (0, 0, 'a');
		alter table t add n int default 7`)
	j := newJob[row](db)
	j.await(1)
	for i, statement := range []string{
		`vacuum full t`, `alter table t drop gone`, `alter table t alter name type varchar(9)`, `alter table t alter name type text`,
		`alter table t alter name set not null`, `alter table t add serial serial`, `cluster t using t_pkey`,
		`alter publication ` + db.Name + ` owner to pg_monitor`,
	} {
		db.Exec(statement)
		db.Exec(fmt.Sprintf(`insert into t (id, name) values (%d, 'a')`, i+1))
		assert.Equal(t, row{i + 1, 7, "a"}, j.await(i + 2)[i+1].Row, statement)
	}
}

func TestIntegrationTransactionIsInOneBatchWhateverItsSize(t *testing.T) {
	const rows = 5000
	db := newDatabase(t, items+`create table u (like t including all)`)
	j := newJob[item](db, dstream.WithMemory(64<<10))
	other := record(t, cdc.Table[item](j.source, "u"))
	j.await(1)
	for i := range 3 {
		db.Exec(fmt.Sprintf(`insert into t select i, 0 from generate_series(%d, %d) i; insert into u values (%d, 0)`, 2+i*rows, 1+(i+1)*rows, i))
	}
	j.await(1 + 3*rows)
	require.Len(t, other.all(), 3)
	for at, batch := range other.byTime {
		if len(batch) > 0 {
			assert.Equal(t, rows*len(batch), len(j.byTime[at]))
		}
	}
}

func TestIntegrationTransactionOverTheLimitWaitsForAHigherOne(t *testing.T) {
	db := newDatabase(t, items)
	db.cfg.MaxTransaction = 10_000
	j := newJob[item](db)
	j.await(1)
	db.Exec(`insert into t select i, 0 from generate_series(2, 1001) i`)
	assert.ErrorContains(t, j.failure(), "more than the MaxTransaction of 10000 bytes")
	db.cfg.MaxTransaction = 0
	deploy[item](db, j.Redeploy()).await(1000)
}

func TestIntegrationNamesStayText(t *testing.T) {
	const name = `"it's ""a"" table; --"`
	db := newDatabase(t, items+`create table `+name+` (like t including all); insert into `+name+` values (5, 5)`)
	db.cfg.Publication, db.cfg.SnapshotSchema = `it's "`+db.Name+`", too`, db.Name
	t.Cleanup(func() { db.Exec(`drop publication if exists "it's ""` + db.Name + `"", too"`) })
	j := newJob[item](db)
	other := record(t, cdc.Table[item](j.source, db.Name+"."+name))
	j.await(1)
	db.Exec(`delete from ` + name + `; delete from t`)
	j.await(2)
	assert.Equal(t, []string{"insert {0 0} {5 5}", "delete {5 0} {0 0}"}, told(other.all()))
}

func TestIntegrationNeedsNoSuperuser(t *testing.T) {
	db := newDatabase(t, items)
	db.Exec(fmt.Sprintf(`create role %[1]s login replication password 'test'; grant usage, create on schema %[1]s to %[1]s;
		grant select on t to %[1]s`, db.Name))
	t.Cleanup(func() { db.Exec(fmt.Sprintf(`drop owned by %[1]s; drop role %[1]s`, db.Name)) })
	db.cfg.URL += "&password=test&user=" + db.Name
	create := "create publication \"" + db.Name + "\" for table only t"
	assert.ErrorContains(t, newJob[item](db).failure(), "have the tables' owner run: "+create)

	db.Exec(create)
	db.Exec(`alter table t enable row level security`)
	assert.ErrorContains(t, newJob[item](db).failure(), "row-level security")
	assert.Empty(t, db.Lines(`select from pg_replication_slots where slot_name = current_schema()`), "a slot that would keep WAL")

	db.Exec(`alter table t disable row level security`)
	j := newJob[item](db)
	j.await(1)
	j.crashAfter(`insert into t values (2, 20)`)
	require.NoError(t, j.Start())
	assert.Equal(t, 1, j.replayed)
}
