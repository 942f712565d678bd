//go:build integration

package postgres_test

import (
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/postgres"
	"github.com/millrace/millrace/internal/testing/pgtest"
)

// database is a schema of the test's own.
type database struct{ *pgtest.Schema }

// newDatabase makes one with the table t(k, n).
func newDatabase(t testing.TB) database {
	db := database{pgtest.New(t)}
	db.Exec(`create table t (k text primary key, n bigint)`)
	return db
}

var kn = []string{"k", "n"}

func (db database) config() postgres.SinkConfig { return postgres.SinkConfig{URL: db.URL, Table: "t"} }
func (db database) rows() []string              { return db.Lines(`select k, n from t order by k`) }

func adder(cfg postgres.SinkConfig) dstream.Sink[row] {
	return postgres.UpsertSink(cfg, postgres.Upsert{Columns: kn, Key: kn[:1], Add: kn[1:]}, itself)
}

// recovered returns sink, to be called without a job, and its last commit.
func recovered(t testing.TB, sink dstream.Sink[row], c dstream.Commit) (dstream.Sink[row], dstream.Commit) {
	t.Cleanup(func() { require.NoError(t, sink.(io.Closer).Close()) })
	last, err := sink.Recover(t.Context(), c)
	require.NoError(t, err)
	return sink, last
}
