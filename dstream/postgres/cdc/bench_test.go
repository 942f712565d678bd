//go:build integration

package cdc_test

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/postgres/cdc"
	"github.com/millrace/millrace/rdd"
)

// BenchmarkCatchUp reads a backlog of inserts, in transactions of 100. Its peer only parses the same messages.
func BenchmarkCatchUp(b *testing.B) {
	const rows = 1_000_000
	db, checkpoint := newDatabase(b, items), b.TempDir()
	readInJob(b, db, checkpoint, 1)
	var inJob, bare time.Duration
	for round := 0; b.Loop(); round++ {
		db.Exec(fmt.Sprintf(`do $$ begin for low in %d..%d by 100 loop
			insert into t select i, i from generate_series(low, low + 99) i; commit; end loop; end $$`, 2+round*rows, 1+(round+1)*rows))
		bare += readBare(b, db, rows)
		inJob += readInJob(b, db, checkpoint, rows)
	}
	b.ReportMetric(float64(b.N*rows)/inJob.Seconds(), "changes/s")
	b.ReportMetric(100*bare.Seconds()/inJob.Seconds(), "%-of-bare")
}

func readInJob(b *testing.B, db *database, checkpoint string, rows int64) (took time.Duration) {
	job := dstream.NewContext(100*time.Millisecond, dstream.WithCheckpoint(checkpoint), dstream.WithLogger(slog.New(slog.DiscardHandler)))
	var seen atomic.Int64
	began := time.Now()
	cdc.Table[item](cdc.Source(job, db.cfg), "t").ForeachRDD(func(ctx context.Context, batch *rdd.RDD[cdc.Change[item]], _ time.Time) error {
		n, err := batch.Count(ctx)
		total := seen.Add(int64(n))
		if n > 0 && total == rows {
			took = time.Since(began)
			job.Stop()
		}
		return err
	})
	require.NoError(b, job.Run(b.Context()))
	return took
}

// readBare confirms nothing, so the slot stays where it is.
func readBare(b *testing.B, db *database, rows int) time.Duration {
	ctx, began := context.Background(), time.Now()
	conn, err := pgconn.Connect(ctx, db.URL+"&replication=database")
	require.NoError(b, err)
	defer conn.Close(ctx)
	require.NoError(b, pglogrepl.StartReplication(ctx, conn, db.Name, 0,
		pglogrepl.StartReplicationOptions{PluginArgs: []string{"proto_version '1'", "publication_names '" + db.Name + "'"}}))
	for rows > 0 {
		message, err := conn.ReceiveMessage(ctx)
		if err != nil {
			b.Fatal(err)
		}
		data, ok := message.(*pgproto3.CopyData)
		if !ok || data.Data[0] != pglogrepl.XLogDataByteID {
			continue
		}
		wal, walErr := pglogrepl.ParseXLogData(data.Data[1:])
		parsed, err := pglogrepl.Parse(wal.WALData)
		if walErr != nil || err != nil {
			b.Fatal(walErr, err)
		}
		if _, insert := parsed.(*pglogrepl.InsertMessage); insert {
			rows--
		}
	}
	return time.Since(began)
}
