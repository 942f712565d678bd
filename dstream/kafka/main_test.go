package kafka_test

import (
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/kafka"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/internal/testing/kafkatest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type cluster = kafkatest.Cluster

// scenarios are promises that are checked on both the fake cluster and the real broker.
type scenarios map[string]func(*testing.T, *cluster)

func (s scenarios) run(t *testing.T, connect func(testing.TB) *cluster) {
	for name, scenario := range s {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scenario(t, connect(t))
		})
	}
}

func fake(t testing.TB) *cluster { return kafkatest.Fake(t) }

// job is a pipeline with a checkpoint and a log.
type job struct {
	*streamtest.Pipeline
	t          *testing.T
	checkpoint string
	log        *logText
}

func newJob(t *testing.T, options ...dstream.Option) job {
	j := job{t: t, checkpoint: t.TempDir(), log: new(logText)}
	j.Pipeline = streamtest.New(time.Second, append(options,
		dstream.WithCheckpoint(j.checkpoint), dstream.WithWorkers(2), dstream.WithLogger(slog.New(slog.NewTextHandler(j.log, nil))))...)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(j.log)
		}
	})
	return j.redeploy()
}

// redeploy returns a job with the same checkpoint and no streams.
func (j job) redeploy(options ...dstream.Option) job {
	j.Pipeline = j.Redeploy(options...)
	j.t.Cleanup(func() { _ = j.Crash() })
	return j
}

// until runs batches until done returns true.
func (j job) until(what string, done func() bool) {
	j.t.Helper()
	kafkatest.Await(j.t, what, func() bool {
		require.NoError(j.t, j.Advance(1))
		return done()
	})
}

// failure runs batches until the job fails.
func (j job) failure() (err error) {
	j.t.Helper()
	kafkatest.Await(j.t, "the job to fail", func() bool {
		err = j.Advance(1)
		return err != nil
	})
	return err
}

type logText struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logText) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logText) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// reading is a job that records a source.
type reading struct {
	job
	*streamtest.Recording[kafka.Record]
	cfg kafka.SourceConfig
}

func from(c *cluster, topics ...string) kafka.SourceConfig {
	return kafka.SourceConfig{Brokers: c.Brokers, Topics: topics, Options: []kgo.Opt{
		kgo.MetadataMaxAge(100 * time.Millisecond), kgo.FetchMaxWait(50 * time.Millisecond), kgo.DisableClientMetrics(),
	}}
}

func (j job) read(cfg kafka.SourceConfig, options ...dstream.SourceOption) reading {
	return reading{j, streamtest.Record(kafka.Source(j.Context(), cfg, options...)), cfg}
}

// again is the next process of the same program.
func (r reading) again() reading { return r.redeploy().read(r.cfg) }

// skipping is the next process, with SkipExpired.
func (r reading) skipping() reading {
	r.cfg.SkipExpired = true
	return r.again()
}

func (r reading) values() (values []string) {
	for _, record := range r.Records() {
		values = append(values, string(record.Value))
	}
	return values
}

// await runs batches until there are n records, and returns their values.
func (r reading) await(n int) []string {
	r.t.Helper()
	r.until("the records", func() bool { return len(r.Records()) >= n })
	return r.values()
}

// bulky is a value that outweighs the other records of a test together.
var bulky = strings.Repeat("z", 4096)

// crashAfterBulky leaves to be replayed one batch, which has all records up to the bulky one.
func (r reading) crashAfterBulky() {
	r.t.Helper()
	require.NoError(r.t, r.Start())
	kafkatest.Await(r.t, "the bulky record", func() bool { return r.Context().Stats().Buffered > int64(len(bulky)) })
	require.NoError(r.t, r.CrashInBatch())
}
