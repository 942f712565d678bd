//go:build integration

package postgres_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream/postgres"
	"github.com/millrace/millrace/dstream/streamtest"
)

type request struct {
	At     time.Time
	Path   string
	Status int32
	Bytes  int64
}

// BenchmarkCopy takes turns between a bare pgx COPY and a whole batch of a checkpointed job, from its
// tick to its checkpoint, with the same rows and the same kind of table.
func BenchmarkCopy(b *testing.B) {
	columns := []string{"at", "path", "status", "bytes"}
	values := func(r request, _ time.Time) []any { return []any{r.At, r.Path, r.Status, r.Bytes} }
	for _, size := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(size, "rows"), func(b *testing.B) {
			rows := make([]request, size)
			for i := range rows {
				rows[i] = request{time.Unix(1700000000+int64(i), 0), fmt.Sprint("/api/items/", i%1000), 200, int64(i)}
			}
			db := newDatabase(b)
			db.Exec(`create table bare (at timestamptz, path text, status int, bytes bigint); create table sunk (like bare)`)
			batches := make([][]request, b.N+1)
			for i := range batches {
				batches[i] = rows
			}
			p := checkpointed(b.TempDir())
			streamtest.Batches(p, batches...).WriteTo(postgres.CopySink(postgres.SinkConfig{URL: db.URL, Table: "sunk"}, columns, values))
			defer func() { require.NoError(b, p.Close()) }()
			sides := [2]func() error{
				func() error {
					_, err := db.Conn().CopyFrom(context.Background(), pgx.Identifier{"bare"}, columns,
						pgx.CopyFromSlice(size, func(i int) ([]any, error) { return values(rows[i], time.Time{}), nil }))
					return err
				},
				func() error { return p.Advance(1) },
			}
			var took [2]time.Duration
			for turn := range batches {
				for _, side := range []int{turn % 2, 1 - turn%2} {
					start := time.Now()
					require.NoError(b, sides[side]())
					if turn > 0 { // the first connects and warms up
						took[side] += time.Since(start)
					}
				}
			}
			each := fmt.Sprint(len(batches) * size)
			require.Equal(b, []string{each, each}, db.Lines(`select count(*) from bare union all select count(*) from sunk`))
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(b.N*size)/took[0].Seconds(), "pgx-rows/s")
			b.ReportMetric(float64(b.N*size)/took[1].Seconds(), "sink-rows/s")
			b.ReportMetric(100*took[0].Seconds()/took[1].Seconds(), "%-of-pgx")
		})
	}
}
