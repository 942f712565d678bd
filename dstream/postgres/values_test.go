//go:build integration

package postgres_test

import (
	"database/sql"
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream/postgres"
)

func TestIntegrationTypesThatPgxDoesNotKnow(t *testing.T) {
	db := newDatabase(t)
	db.Exec(`create type mood as enum ('calm', 'wild'); create type pair as (a int, b text); create domain price as money;
		create type span as range (subtype = float8)`)
	for i, c := range []struct {
		column string
		value  any
		want   string
	}{
		{"money", 12.5, "$12.50"},
		{"money", 12, "$12.00"},
		{"money", "12345.67", "$12,345.67"},
		{"money", sql.NullFloat64{Float64: 1.5, Valid: true}, "$1.50"},
		{"money", sql.NullFloat64{}, ""},
		{"money", (*float64)(nil), ""},
		{"price", 12.5, "$12.50"},
		{"money[]", []float64{1.5, 2}, "{$1.50,$2.00}"},
		{"pg_lsn", "16/B3748", "16/B3748"},
		{"timetz", "04:05:06-08", "04:05:06-08"},
		{"regclass", "t", "t"},
		{"jsonpath", "$.a", `$."a"`},
		{"mood", "wild", "wild"},
		{"mood[]", []string{"calm", "wild"}, "{calm,wild}"},
		{"pair", `(1,"a b")`, `(1,"a b")`},
		{"span", "[1,2.5)", "[1,2.5)"},
	} {
		for kind, sink := range kinds {
			cfg := db.config()
			cfg.Table = fmt.Sprint(kind, i)
			db.Exec(`create table ` + cfg.Table + ` (k char(3) primary key, v ` + c.column + `, n bigint, at timestamp, s text)`)
			_, err := write(sink(cfg, []string{"k", "v", "n", "at", "s"}, itself),
				[]row{{"one", c.value, "7", time.Unix(0, 0).UTC(), ""}, {"two", nil, 8, nil, nil}, {"zzz", c.value, nil, nil, "\t"}})
			if assert.NoError(t, err, "%s of %v as %s", kind, c.value, c.column) {
				assert.Equal(t, []string{"one\t" + c.want + "\t7\t1970-01-01 00:00:00\t''", "two\t\t8\t\tNULL", "zzz\t" + c.want + "\t\t\t'\t'"},
					db.Lines(`select k, v, n, at, quote_nullable(s) from `+cfg.Table+` order by k`), "%s as %s", kind, c.column)
			}
		}
	}
}

func TestIntegrationCopyOfBytesAndBadTextIntoUnknownTypes(t *testing.T) {
	db := newDatabase(t)
	db.Exec(`create type point1 as (x int); alter table t add at pg_lsn, add p point1`)
	binaryForm := []byte{0, 0, 0, 1, 0, 0, 0, 23, 0, 0, 0, 4, 0, 0, 0, 9}
	_, err := write(postgres.CopySink(db.config(), []string{"k", "at", "p"}, itself), []row{{"a", []byte("16/B3748"), binaryForm}})
	require.NoError(t, err)
	assert.Equal(t, []string{"16/B3748\t(9)"}, db.Lines(`select at, p from t`))

	stats, err := write(postgres.CopySink(db.config(), []string{"k", "at"}, itself), []row{{"b", "8 letter"}})
	assert.ErrorContains(t, err, `column "at"`)
	assert.ErrorContains(t, err, "invalid input syntax for type pg_lsn")
	assert.Zero(t, stats.Restarts)
}

func TestIntegrationNullInAnUpsertsKey(t *testing.T) {
	upsert := postgres.Upsert{Columns: []string{"k", "region", "n"}, Key: []string{"k", "region"}, Add: []string{"n"}}
	for _, null := range []any{nil, (*string)(nil), sql.NullString{}, pgtype.Text{}} {
		db := newDatabase(t)
		db.Exec(`drop table t; create table t (k text, region text, n bigint, unique (k, region));
			create unique index on t (k, region, n) nulls not distinct`)
		rows := []row{{"a", "eu", 1}, {"a", null, 1}, {"a", null, 2}, {"a", null, 3}}
		stats, err := write(postgres.UpsertSink(db.config(), upsert, itself), rows)
		assert.ErrorContains(t, err, "NULLS NOT DISTINCT")
		assert.Zero(t, stats.Restarts)
		require.Empty(t, db.rows())

		db.Exec(`create unique index on t (region, k) include (n) nulls not distinct`)
		_, err = write(postgres.UpsertSink(db.config(), upsert, itself), rows)
		require.NoError(t, err)
		assert.Equal(t, []string{"a\teu\t1", "a\t\t6"}, db.Lines(`table t order by region`))
	}
}
