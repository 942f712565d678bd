//go:build integration

package postgres_test

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/postgres"
	"github.com/millrace/millrace/internal/testing/proctest"
)

var quiet = slog.New(slog.DiscardHandler)

func init() { commands["job"] = tallyJob }

// tallyJob follows the lines "key id" in a directory, and writes them through each kind of sink.
func tallyJob(args []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	to := func(table string) postgres.SinkConfig { return postgres.SinkConfig{URL: args[0], Table: table} }
	job := dstream.NewContext(20*time.Millisecond, dstream.WithCheckpoint(args[1]), dstream.WithWorkers(2))
	events := dstream.Map(dstream.TextFiles(job, args[2]), func(line string) dstream.Pair[string, string] {
		key, id, _ := strings.Cut(line, " ")
		return dstream.KV(key, id)
	})
	ranked, _ := dstream.MapWithState(events, func(key, id string, seen *dstream.State[int]) (row, bool) {
		n, _ := seen.Get()
		seen.Update(n + 1)
		return row{id, key, n + 1}, true
	})
	ranked.WriteTo(postgres.CopySink(to("ranks"), []string{"id", "k", "n"}, itself)).Named("copy")
	dstream.Map(ranked, func(r row) row { return row{r[1], 1} }).WriteTo(adder(to("t"))).Named("upsert")
	ranked.WriteTo(postgres.Sink(to("total"), func(ctx context.Context, tx pgx.Tx, rows []row, _ time.Time) error {
		_, err := tx.Exec(ctx, `update total set n = n + $1`, len(rows))
		return err
	})).Named("function")
	return job.Run(ctx)
}

func TestIntegrationKilledJobEqualsACleanRun(t *testing.T) {
	const kills, perFile = 20, 1000
	input, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	files := 0
	arrive := func() {
		var lines strings.Builder
		for i := range perFile {
			fmt.Fprintf(&lines, "key%d %d\n", random.IntN(50), files*perFile+i)
		}
		hidden := filepath.Join(input, ".new")
		require.NoError(t, os.WriteFile(hidden, []byte(lines.String()), 0o600))
		require.NoError(t, os.Rename(hidden, filepath.Join(input, fmt.Sprintf("%03d", files))))
		files++
	}
	count := func(db database, query string) int {
		n, err := strconv.Atoi(db.Lines(query)[0])
		require.NoError(t, err)
		return n
	}
	setUp := func() (database, func() *proctest.Process) {
		db, checkpoint := newDatabase(t), t.TempDir()
		db.Exec(`create table ranks (id text, k text, n bigint); create table total as select 0 n`)
		return db, func() *proctest.Process { return proctest.Start(t, os.Args[0], "job", db.URL, checkpoint, input) }
	}
	finish := func(db database, p *proctest.Process) [][]string {
		p.Await("the last batch", func() bool { return count(db, `table total`) >= files*perFile })
		p.Stop()
		return [][]string{db.Lines(`table ranks order by id`), db.rows(), db.Lines(`table total`)}
	}

	db, start := setUp()
	split := 0
	for round := range kills {
		const copied = `select count(*) from ranks`
		before := count(db, copied)
		arrive()
		p := start()
		p.Await("a batch to be copied", func() bool { return count(db, copied) > before })
		if round == kills/2 {
			db.Outage(func() {
				arrive()
				p.AwaitLog("will try again")
			})
			p.Await("the job to outlive the outage", func() bool { return count(db, `table total`) >= files*perFile })
		}
		time.Sleep(time.Duration(random.IntN(round*round*100+1)) * time.Microsecond) // spreads the kills over a batch
		p.Kill()
		if count(db, copied) != count(db, `table total`) {
			split++
		}
	}
	t.Logf("%d of %d kills fell between the outputs of a batch", split, kills)
	arrive()
	got := finish(db, start())

	db, start = setUp()
	want := finish(db, start())
	require.Len(t, want[0], files*perFile)
	assert.Equal(t, want, got)
}
