//go:build integration

package monitor

import (
	"context"
	"crypto/rand"
	"log/slog"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/actors/actortest"
	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/eventtime"
	"github.com/millrace/millrace/dstream/kafka"
	"github.com/millrace/millrace/dstream/postgres"
	"github.com/millrace/millrace/internal/testing/kafkatest"
	"github.com/millrace/millrace/internal/testing/pgtest"
	"github.com/millrace/millrace/internal/testing/proctest"
	"github.com/millrace/millrace/rdd"
)

func postgresOutage(t *testing.T, browser context.Context) {
	db, r := pgtest.New(t), newRig(t)
	db.Exec("create table totals (word text, total int)")
	r.totals.WriteTo(postgres.CopySink(postgres.SinkConfig{URL: db.URL, Table: "totals"}, []string{"word", "total"},
		func(row dstream.Pair[string, int], _ time.Time) []any { return []any{row.Key, row.Value} })).Named("store")
	r.start()
	r.run(3)
	p := openTab(t, browser, r)
	p.shows("#ends > :last-child", "output · 9 records")
	assert.Equal(t, []string{"9"}, db.Lines("select count(*) from totals"))

	db.Outage(func() {
		r.tick()
		r.passTimeUntil(func(s report) bool { return s.Operators[len(s.Operators)-1].Restarts >= 5 })
		p.shows("#summary", "Stalled on store, which keeps failing")
		p.shows("#detail", "connection refused")
		p.shows("#tiles", "0/s")
		// The other operators' real time counts too, so the sink's share is most and not always all.
		p.await(`parseInt(document.querySelector("#graph [data-state=stalled]").innerText.match(/\d+%/)) > 50`, "true")
		assert.Equal(t, [2]int{200, 503}, r.probes())
		p.checkLooks("postgres")
	})
	r.passTimeUntil(func(s report) bool { return s.Flowing })
	p.await(`document.querySelector("#ends > :last-child .badge").innerText !== "failing"`, "true")
	p.shows("#ends > :last-child", "Last error")
}

// passTimeUntil moves the clock on in small steps, so that retries fall due.
func (r *rig) passTimeUntil(done func(report) bool) {
	r.t.Helper()
	require.Eventually(r.t, func() bool {
		if done(r.report()) {
			return true
		}
		r.clock.Advance(100 * time.Millisecond)
		return false
	}, patience, 20*time.Millisecond)
}

// stuckPartition has an open transaction keep the job from reading on in one partition of two.
func stuckPartition(t *testing.T, browser context.Context) {
	broker := kafkatest.Real(t)
	topic := broker.Topic(2)
	r := &rig{t: t, clock: actortest.NewClock(time.Now().Truncate(time.Second))}
	r.job = dstream.NewContext(time.Second, dstream.WithClock(r.clock), dstream.WithLogger(slog.New(slog.DiscardHandler)))
	records := kafka.Source(r.job, kafka.SourceConfig{Brokers: broker.Brokers, Topics: []string{topic}}).Named("clicks")
	seconds := dstream.Map(records, func(record kafka.Record) int64 {
		n, _ := strconv.ParseInt(string(record.Value), 10, 64) // the test wrote it
		return n
	})
	timed, _ := eventtime.Assign(seconds, func(n int64) time.Time { return time.Unix(n, 0) })
	timed.Named("timed").Records().ForeachRDD(func(context.Context, *rdd.RDD[int64], time.Time) error { return nil })
	r.Monitor = New(r.job)

	now := func() string { return strconv.FormatInt(r.clock.Now().Unix(), 10) }
	broker.Produce(topic, 1, now(), now())
	end := broker.Begin(rand.Text(), kafkatest.Records(topic, 1, now())...)
	r.start()
	// flowUntil gives some partitions a record in each batch.
	flowUntil := func(done func(verdict) bool, partitions ...int32) {
		for deadline := time.Now().Add(patience); !done(r.report().Verdict); {
			require.True(t, time.Now().Before(deadline), r.report().Verdict)
			for _, partition := range partitions {
				broker.Produce(topic, partition, now())
			}
			batches := r.report().Batches
			r.clock.Advance(time.Second)
			r.await(func(s report) bool { return s.Batches > batches })
		}
	}
	waiting := "Event time waits for partition " + topic + "-1 of clicks"
	flowUntil(func(v verdict) bool { return v.Summary == waiting }, 0, 1)
	p := openTab(t, browser, r)
	p.shows("#verdict[data-state=slowed] #summary", waiting)
	p.shows("#watermarks", "has not moved for")
	p.checkLooks("kafka")

	require.NoError(t, end(kgo.TryCommit))
	flowUntil(func(v verdict) bool { return v.State == keepingUp }, 0, 1)
	p.shows("#summary", "Keeping up")
}

func clusterNodes(t *testing.T, browser context.Context) {
	etcd := os.Getenv("MILLRACE_ETCD")
	require.NotEmpty(t, etcd, `run: scripts/servers start etcd; eval "$(scripts/servers env etcd)"`)
	binary := proctest.Build(t, "../../examples/cluster")
	flags := []string{
		"-etcd", etcd, "-name", rand.Text(), "-node", "127.0.0.1:0", "-ui", "127.0.0.1:0", "-batch", "500ms",
		"-checkpoint", t.TempDir(), "-dir", t.TempDir(), "-out", t.TempDir(),
	}
	leader := proctest.Start(t, binary, flags...)
	leader.AwaitLog("the epoch has begun")
	member := proctest.Start(t, binary, flags...)
	p := openURL(t, browser, member.AwaitLog(`dashboard at (\S+)`))
	p.await(`document.querySelectorAll("#nodes li").length`, "2")
	p.shows("#nodes > :first-child", "leader")
	p.shows("#nodes > :last-child", "this node")
	p.await(`document.querySelector("#batches summary") !== null`, "true")
	p.checkLooks("cluster")

	leader.Stop()
	p.await(`document.querySelectorAll("#nodes li").length`, "1")
	p.shows("#nodes", "this node")
	p.shows("#nodes", "leader")
	p.shows("#storage", "Restored")
	member.Kill()
	p.shows("#summary", "The job does not answer")
}
