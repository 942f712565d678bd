//go:build integration

package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/testing/pgtest"
	"github.com/millrace/millrace/internal/testing/proctest"
)

var kills = flag.Int("kills", 10, "how often to kill the job; at least 5")

const query = `select c.id, c.name, count(*), sum(o.cents) from customers c join orders o on o.customer_id = c.id group by c.id`

// shop is a database with the example's tables, and the job that follows them.
type shop struct {
	*pgtest.Schema
	t                        *testing.T
	binary, slot, checkpoint string
	random                   *rand.Rand
}

func (s *shop) holds(condition string) bool { return s.Lines("select " + condition)[0] == "t" }

// start runs the job, with another number of workers each time.
func (s *shop) start(flags ...string) *proctest.Process {
	return proctest.Start(s.t, s.binary, append(flags, "-database", s.URL, "-slot", s.slot, "-checkpoint", s.checkpoint,
		"-batch", "100ms", "-workers", strconv.Itoa(1+s.random.IntN(4)))...)
}

// awaitWrite returns once the job has committed another batch to the table revenue.
func (s *shop) awaitWrite(job *proctest.Process) {
	job.Await("the sink's tables", func() bool { return s.holds(`to_regclass('revenue') is not null`) })
	const contents = `select md5(string_agg(r::text, '' order by customer_id)) from revenue r`
	before := s.Lines(contents)[0]
	job.Await("output", func() bool { return s.Lines(contents)[0] != before })
}

// load runs pgbench until stop is called, which returns once its last transaction has ended.
func (s *shop) load() (stop func()) {
	url := os.Getenv("MILLRACE_POSTGRES") + "&application_name=" + s.Name + "&options=-csearch_path%3D" + s.Name
	pgbench := proctest.Start(s.t, filepath.Join(os.Getenv("MILLRACE_POSTGRES_BIN"), "pgbench"),
		"--no-vacuum", "--file", "load.sql", "--client", "4", "--rate", "300", "--time", "3600", url)
	return func() {
		pgbench.Kill()
		require.Eventually(s.t, func() bool {
			return s.holds(`not exists (select from pg_stat_activity where application_name = current_schema())`)
		}, time.Minute, 10*time.Millisecond)
	}
}

// killAtRandom kills every fourth job while it starts or replays, and the others at any point of a later batch.
func (s *shop) killAtRandom(times int) {
	for kill := range times {
		job := s.start()
		if kill%4 != 3 {
			s.awaitWrite(job)
		}
		time.Sleep(time.Duration(s.random.IntN(300)) * time.Millisecond)
		job.Kill()
	}
}

// compare lets the job catch up, which shows when a last customer has revenue, and then holds it to the query.
func (s *shop) compare(last int) {
	s.Exec(fmt.Sprintf(`insert into customers values (%[1]d, 'last'); insert into orders (customer_id, cents) values (%[1]d, 1)`, last))
	job := s.start()
	job.Await("the last customer", func() bool { return s.holds(fmt.Sprintf(`exists (select from revenue where customer_id = %d)`, last)) })
	job.Stop()
	want := s.Lines(query + ` order by 1`)
	require.Greater(s.t, len(want), 100)
	require.Equal(s.t, want, s.Lines(`table revenue order by 1`))
	s.t.Logf("%d rows are equal, after %s orders", len(want), s.Lines(`select last_value from orders_id_seq`)[0])
}

func TestIntegrationRevenueEqualsTheQueryAfterKillsUnderLoad(t *testing.T) {
	const killsInSnapshot = 3
	require.GreaterOrEqual(t, *kills, killsInSnapshot+2)
	schema, err := os.ReadFile("schema.sql")
	require.NoError(t, err)
	s := &shop{Schema: pgtest.New(t), t: t, binary: proctest.Build(t, "."), checkpoint: t.TempDir(), random: rand.New(rand.NewPCG(1, 2))}
	s.slot = s.Slot()
	s.Exec(string(schema))

	stop := s.load()
	for kill := range killsInSnapshot {
		job := s.start("-rate", "1000")
		job.Await("the slot", func() bool {
			return s.holds(`exists (select from pg_replication_slots where slot_name = current_schema())`)
		})
		if kill > 0 {
			s.awaitWrite(job)
		}
		job.Kill()
		require.True(t, s.holds(`to_regclass('millrace_`+s.slot+`') is not null`), "the snapshot is unfinished")
	}
	later := *kills - killsInSnapshot
	s.killAtRandom(later / 2)
	stop()
	s.compare(-1)

	// A truncate would hide what went wrong before it, so it comes after the first comparison.
	stop = s.load()
	s.Exec(`truncate orders; insert into orders select i, 1 + i % 500, i from generate_series(1, 20000, 4) i`)
	s.killAtRandom(later - later/2)
	stop()
	s.compare(-2)
}
