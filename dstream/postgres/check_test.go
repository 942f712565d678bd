//go:build integration

package postgres_test

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/postgres"
	"github.com/millrace/millrace/dstream/streamtest"
)

func TestIntegrationRefusedRowsBecomeDeadLetters(t *testing.T) {
	values := func(key string, _ time.Time) []any {
		switch key {
		case "panic":
			panic("on purpose")
		case "unencodable":
			return []any{key, struct{}{}}
		}
		return []any{key, 1}
	}
	for name, c := range map[string]struct {
		sink          func(postgres.SinkConfig) dstream.Sink[string]
		rows, letters []string
	}{
		"copy": {
			func(cfg postgres.SinkConfig) dstream.Sink[string] { return postgres.CopySink(cfg, kn, values) },
			[]string{"a", "b", "c"}, []string{`"a"`, `"nul\u0000"`, `"panic"`, `"unencodable"`},
		},
		"upsert": {
			func(cfg postgres.SinkConfig) dstream.Sink[string] {
				return postgres.UpsertSink(cfg, postgres.Upsert{Columns: kn, Key: kn[:1]}, values)
			},
			[]string{"a", "b", "c"}, []string{`"nul\u0000"`, `"panic"`, `"unencodable"`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			db := newDatabase(t)
			db.Exec(`create table letters (record text, reason text)`)
			letters := postgres.CopySink(postgres.SinkConfig{URL: db.URL, Table: "letters"}, []string{"record", "reason"},
				func(l dstream.Letter[string], _ time.Time) []any {
					text, _ := json.Marshal(l.Record)
					return []any{string(text), l.Reason}
				})
			p := streamtest.New(time.Second)
			dstream.TryWriteTo(streamtest.Batches(p, []string{"a", "nul\x00", "b", "unencodable", "panic", "a", "c"}), c.sink(db.config()), letters)
			require.NoError(t, p.Run(1))
			assert.Equal(t, c.rows, db.Lines(`select k from t order by k`))
			assert.Equal(t, c.letters, db.Lines(`select record from letters order by record`))
		})
	}
}

func TestIntegrationNoRowIsBlamedForAMissingTable(t *testing.T) {
	p := streamtest.New(time.Second)
	streamtest.Batches(p, []string{"a", "b"}).WriteTo(postgres.Sink(newDatabase(t).config(),
		func(ctx context.Context, tx pgx.Tx, _ []string, _ time.Time) error {
			_, err := tx.Exec(ctx, `insert into absent values (1)`)
			return err
		})).OnError(dstream.Skip)
	assert.ErrorContains(t, p.Run(1), `"absent" does not exist`)
}
