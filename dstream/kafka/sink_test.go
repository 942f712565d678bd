package kafka_test

import (
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/kafka"
	"github.com/millrace/millrace/internal/testing/kafkatest"
)

func TestSink(t *testing.T) { sinkScenarios.run(t, fake) }

// writing is a job that writes what is pushed to it.
type writing struct {
	job
	input *dstream.Pusher[kafka.Record]
}

func to(c *cluster, topic string, options ...kgo.Opt) kafka.SinkConfig {
	return kafka.SinkConfig{Brokers: c.Brokers, Topic: topic, Options: options}
}

func (j job) write(cfg kafka.SinkConfig) writing {
	records, input := dstream.NewPush[kafka.Record](j.Context())
	records.WriteTo(kafka.Sink(cfg)).Named("out")
	return writing{j, input}
}

func (w writing) push(values ...string) {
	require.NoError(w.t, w.Start())
	var records []kafka.Record
	for _, value := range values {
		records = append(records, kafka.Record{Key: []byte("k"), Value: []byte(value)})
	}
	require.NoError(w.t, w.input.Push(w.t.Context(), records...))
}

// batch runs one batch of the values, and returns the job's error.
func (w writing) batch(values ...string) error {
	if err := w.Start(); err != nil {
		return err
	}
	w.push(values...)
	return w.Advance(1)
}

func written(c *cluster, topic string) (values []string) {
	for _, r := range c.Settled(topic) {
		values = append(values, string(r.Value))
	}
	return values
}

func ledgerOf(topic string) string { return topic + "-millrace-ledger" }

var sinkScenarios = scenarios{
	"every field is written": func(t *testing.T, c *cluster) {
		topic, at := c.Topic(3), time.Now().Add(-time.Hour).Truncate(time.Second)
		w := newJob(t).write(to(c, topic, kgo.RecordPartitioner(kgo.ManualPartitioner())))
		w.push()
		require.NoError(t, w.input.Push(t.Context(),
			kafka.Record{Key: []byte("k"), Value: []byte("v"), Timestamp: at, Headers: []kafka.Header{{Key: "h", Value: []byte("1")}},
				Topic: "elsewhere", Partition: 2, Offset: 99},
			kafka.Record{Key: []byte("tombstone"), Partition: 2}))
		require.NoError(t, w.Advance(1))
		got := c.Settled(topic)
		require.Len(t, got, 2)
		assert.Equal(t, []any{"k", "v", at, []kgo.RecordHeader{{Key: "h", Value: []byte("1")}}, int32(2)},
			[]any{string(got[0].Key), string(got[0].Value), got[0].Timestamp, got[0].Headers, got[0].Partition})
		assert.Nil(t, got[1].Value)
		assert.True(t, got[1].Timestamp.After(at))
	},

	"a replay writes nothing twice": func(t *testing.T, c *cluster) {
		topic := c.Topic(3)
		w := newJob(t).write(to(c, topic))
		require.NoError(t, w.batch("a", "b"))
		w.push("c")
		require.NoError(t, w.CrashInBatch())
		require.Equal(t, []string{"a", "b", "c"}, written(c, topic))
		require.NoError(t, w.batch())
		require.NoError(t, w.batch("d"))
		assert.Equal(t, []string{"a", "b", "c", "d"}, written(c, topic))
		assert.Len(t, c.Settled(ledgerOf(topic)), 3, "an empty batch is no transaction")
	},

	"a zombie is fenced": func(t *testing.T, c *cluster) {
		topic := c.Topic(1)
		zombie := newJob(t).write(to(c, topic))
		require.NoError(t, zombie.batch("a"))
		// With a copy of the checkpoint the log fences nobody, so that it is left to the brokers.
		successor := newJob(t).write(to(c, topic))
		kafkatest.Await(t, "a copy", func() bool { // files may be cleaned up during one
			return os.RemoveAll(successor.checkpoint) == nil && os.CopyFS(successor.checkpoint, os.DirFS(zombie.checkpoint)) == nil
		})
		require.NoError(t, successor.Jump(time.Second))
		require.NoError(t, successor.batch("b"))

		zombie.push("from the zombie")
		assert.ErrorIs(t, zombie.failure(), dstream.ErrFenced)
		require.NoError(t, successor.batch("c"))
		assert.Equal(t, []string{"a", "b", "c"}, written(c, topic))
		assert.Zero(t, successor.Context().Stats().Restarts, "the zombie must not fence its successor")
	},

	"a transaction that a crash left open is aborted": func(t *testing.T, c *cluster) {
		topic := c.Topic(1)
		w := newJob(t).write(to(c, topic))
		require.NoError(t, w.batch("a"))
		require.NoError(t, w.Crash())
		end := c.Begin("millrace/"+topic+"/out", &kgo.Record{Topic: topic, Value: []byte("half a batch")},
			&kgo.Record{Topic: ledgerOf(topic), Key: []byte(topic + "/out"), Value: []byte("never committed")})
		require.NoError(t, w.batch("b"))
		assert.Error(t, end(kgo.TryCommit))
		assert.Equal(t, []string{"a", "b"}, written(c, topic))
	},

	"a commit is found in a shared ledger, far back and behind an open transaction": func(t *testing.T, c *cluster) {
		cfg := to(c, c.Topic(1))
		cfg.Ledger = c.Topic(1, "cleanup.policy", "compact")
		c.Begin(cfg.Ledger, kafkatest.Records(cfg.Ledger, 0, "another output's")...)
		w := newJob(t).write(cfg)
		w.push("a")
		require.NoError(t, w.CrashInBatch())
		c.Produce(cfg.Ledger, 0, strings.Split(strings.Repeat("x", 2000), "")...)
		require.NoError(t, w.batch("b"))
		assert.Equal(t, []string{"a", "b"}, written(c, cfg.Topic))
	},

	"a checkpoint and a ledger that do not belong together are refused": func(t *testing.T, c *cluster) {
		topic := c.Topic(1)
		first := newJob(t).write(to(c, topic))
		require.NoError(t, first.batch("a"))
		require.NoError(t, first.Close())
		assert.ErrorIs(t, newJob(t).write(to(c, topic)).batch("fresh checkpoint"), dstream.ErrSinkMismatch)

		c.Send(&kgo.Record{Topic: ledgerOf(topic), Key: []byte(topic + "/out")})
		first.push("forgotten commit")
		assert.ErrorIs(t, first.failure(), dstream.ErrSinkMismatch)
		require.NoError(t, newJob(t).write(to(c, topic)).batch("b"), "the tombstone has freed the name")
		assert.Equal(t, []string{"a", "b"}, written(c, topic))
	},

	"a record that is too large ends the job and leaves nothing open": func(t *testing.T, c *cluster) {
		topic := c.Topic(1, "max.message.bytes", "2000")
		err := newJob(t).write(to(c, topic, kgo.ProducerBatchCompression(kgo.NoCompression()))).batch("a", bulky)
		assert.ErrorIs(t, err, kerr.MessageTooLarge)
		assert.ErrorContains(t, err, "max.message.bytes")
		assert.Empty(t, written(c, topic))
	},

	"records that each fit are written, though together they do not": func(t *testing.T, c *cluster) {
		topic := c.Topic(1, "max.message.bytes", "262144")
		values := noise(5000, 1000)
		values[2500] = strings.Repeat("fits once it is compressed", 20_000)
		w := newJob(t).write(to(c, topic))
		require.NoError(t, w.batch(values...))
		assert.True(t, slices.Equal(values, written(c, topic)))
	},

	"a ledger that would forget is refused": func(t *testing.T, c *cluster) {
		cfg := to(c, c.Topic(1))
		cfg.Ledger = c.Topic(1)
		assert.ErrorContains(t, newJob(t).write(cfg).batch("a"), "has cleanup.policy=delete")
		cfg.Ledger = c.Topic(2, "cleanup.policy", "compact")
		assert.ErrorContains(t, newJob(t).write(cfg).batch("a"), "has 2 partitions")
	},
}

func TestSinkWritesOnceWhicheverRequestFails(t *testing.T) {
	for name, fault := range map[string]kfake.Fault{
		"records refused":           {Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.UnknownServerError},
		"records stored unanswered": {Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.RequestTimedOut},
		"transaction expired":       {Keys: []kmsg.Key{kmsg.EndTxn}, Err: kerr.InvalidProducerEpoch},
		"transactional id expired":  {Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.InvalidProducerIDMapping},
		"commit stored unanswered":  {Keys: []kmsg.Key{kmsg.EndTxn}, Err: kerr.RequestTimedOut},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := fake(t)
			topic := c.Topic(1)
			w := newJob(t).write(to(c, topic, kgo.RequestRetries(0)))
			require.NoError(t, w.batch("a"))
			hit := c.Fake.Fault(fault)
			require.NoError(t, w.batch("b", "c"))
			require.NoError(t, w.batch("d"))
			assert.Equal(t, 1, hit.Hits())
			assert.Equal(t, []string{"a", "b", "c", "d"}, written(c, topic))
		})
	}
}

func TestSinkGivesUpOnAStalledTransaction(t *testing.T) {
	t.Parallel()
	c := fake(t)
	topic := c.Topic(1)
	w := newJob(t).write(to(c, topic, kgo.TransactionTimeout(2*time.Second)))
	w.push("a")
	c.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: topic, Err: kerr.NotEnoughReplicas, Count: -1,
		When: func(kmsg.Request) bool { return !strings.Contains(w.log.String(), "raise kgo.TransactionTimeout") }})
	require.NoError(t, w.Advance(1))
	assert.Contains(t, w.log.String(), "with 0 of 1 records stored")
	assert.Equal(t, []string{"a"}, written(c, topic))
}

// noise returns values that no compression makes smaller.
func noise(count, size int) []string {
	source, values, value := rand.NewChaCha8([32]byte{}), make([]string, count), make([]byte, size)
	for i := range values {
		_, _ = source.Read(value)
		values[i] = string(value)
	}
	return values
}

func TestSinkFindsASizeLimitThatItMayNotRead(t *testing.T) {
	t.Parallel()
	c := fake(t)
	topic, values := c.Topic(1, "max.message.bytes", "20000"), noise(100, 1000)
	c.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.DescribeConfigs}, Err: kerr.TopicAuthorizationFailed, Count: -1})
	require.NoError(t, newJob(t).write(to(c, topic)).batch(values...))
	assert.True(t, slices.Equal(values, written(c, topic)))
}

func TestLedgerHasAsManyReplicasAsItsTopic(t *testing.T) {
	t.Parallel()
	c := kafkatest.Fake(t, kfake.NumBrokers(5)) // its default is 3
	_, err := c.Admin.CreateTopic(t.Context(), 1, 4, nil, "t")
	require.NoError(t, err)
	require.NoError(t, newJob(t).write(to(c, "t")).batch("a"))
	topics, err := c.Admin.ListTopics(t.Context(), ledgerOf("t"))
	require.NoError(t, err)
	assert.Len(t, topics[ledgerOf("t")].Partitions[0].Replicas, 4)
}
