//go:build integration

package cdc_test

import (
	"context"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream/postgres/cdc"
)

// beforeQuery is a tracer that is called with each query before it is sent.
type beforeQuery func(sql string)

func (f beforeQuery) TraceQueryStart(ctx context.Context, _ *pgx.Conn, query pgx.TraceQueryStartData) context.Context {
	f(query.SQL)
	return ctx
}

func (beforeQuery) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData) {}

func TestIntegrationMigrationInTheMiddleOfACheckIsNamedRightly(t *testing.T) {
	for _, catalog := range []string{"pg_attribute", "pg_publication_tables"} {
		t.Run(catalog, func(t *testing.T) {
			db := newDatabase(t, items)
			migrate := func() {}
			db.cfg.BeforeConnect = func(_ context.Context, c *pgx.ConnConfig) error {
				c.Tracer = beforeQuery(func(sql string) {
					if strings.Contains(sql, catalog) {
						migrate()
					}
				})
				return nil
			}
			j := newJob[item](db)
			j.await(1)
			require.NoError(t, j.Close())
			conn := db.Conn()
			migrate = sync.OnceFunc(func() {
				_, err := conn.Exec(context.Background(), `drop table t; `+items+`alter publication `+db.Name+` add table t`)
				assert.NoError(t, err)
			})
			err := j.failure()
			assert.ErrorIs(t, err, cdc.ErrLost)
			assert.ErrorContains(t, err, "was created again")
		})
	}
}
