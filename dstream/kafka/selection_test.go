package kafka_test

import (
	"crypto/rand"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/kafka"
	"github.com/millrace/millrace/internal/testing/kafkatest"
)

func TestSelection(t *testing.T) { selectionScenarios.run(t, fake) }

// matching returns a prefix that no other test has, and settings that read the topics that have it.
func matching(c *cluster) (string, kafka.SourceConfig) {
	prefix, cfg := rand.Text()[:10]+"-", from(c)
	cfg.Pattern = prefix + ".*"
	return prefix, cfg
}

func seed(c *cluster, topic string, values ...string) {
	c.Create(topic, 1)
	c.Produce(topic, 0, values...)
}

// bounded is a reading that can tell when its job has ended.
type bounded struct {
	reading
	listener *dstream.Listener
}

func (j job) readBounded(cfg kafka.SourceConfig) bounded {
	return bounded{j.read(cfg), j.Context().Listen(nil)}
}

// ended runs batches until the job has ended by itself. It looks after each, as one more would start it again.
func (b bounded) ended() []string {
	b.t.Helper()
	b.until("the end of the input", func() bool { return b.listener.Status().Phase == dstream.Ended })
	require.NoError(b.t, b.Wait())
	return b.values()
}

var selectionScenarios = scenarios{
	"a pattern finds whole names, now and later, under the first Since": func(t *testing.T, c *cluster) {
		prefix, cfg := matching(c)
		cfg.Since, cfg.Topics = time.Now().Add(-time.Hour), []string{prefix + "named"}
		seed(c, prefix+"named", "once")
		seed(c, "not-"+prefix+"a", "other")
		seed(c, ledgerOf(prefix+"a"), "ledger")
		c.Create(prefix+"a", 1)
		c.Send(&kgo.Record{Topic: prefix + "a", Value: []byte("old"), Timestamp: time.Now().Add(-2 * time.Hour)})
		c.Produce(prefix+"a", 0, "first")
		r := newJob(t).read(cfg)
		r.await(2)
		seed(c, prefix+"b", "running")
		r.await(3)
		require.NoError(t, r.Close())
		assert.ElementsMatch(t, []string{"once", "first", "running"}, r.values())

		seed(c, prefix+"c", "stopped")
		r.cfg.Since = time.Now().Add(time.Hour)
		assert.Equal(t, []string{"stopped"}, r.again().await(1))
	},

	"a matching topic is deleted": func(t *testing.T, c *cluster) {
		prefix, cfg := matching(c)
		seed(c, prefix+"a", "a", bulky)
		r := newJob(t).read(cfg)
		r.crashAfterBulky()
		c.Delete(prefix + "a")
		seed(c, prefix+"b", "b")
		r.again().expectLoss("as the topic was deleted")
		r = r.skipping()
		r.expectPastGaps(2, "b")
		seed(c, prefix+"a", "again")
		r.expectPastGaps(2, "b", "again")
	},

	"offsets bound each partition, across a crash": func(t *testing.T, c *cluster) {
		topic := c.Topic(3)
		c.Produce(topic, 0, "before", "a", bulky, "after")
		c.Produce(topic, 1, "unnamed")
		cfg := from(c, topic)
		cfg.StartOffsets, cfg.EndOffsets = kafka.Offsets{topic: {0: 1}}, kafka.Offsets{topic: {0: 3, 2: 1}}
		r := newJob(t).readBounded(cfg)
		r.crashAfterBulky()
		r.await(3)
		require.NoError(t, r.Crash())
		c.Produce(topic, 1, "past the end of the first start")
		c.Produce(topic, 2, "awaited", "after")
		assert.ElementsMatch(t, []string{"a", bulky, "unnamed", "awaited"}, r.ended())

		r.cfg.EndOffsets = nil
		assert.ElementsMatch(t, []string{"after", "after", "past the end of the first start"}, r.again().await(3))
	},

	"a bounded source ends past markers, and waits for an open transaction": func(t *testing.T, c *cluster) {
		topic := c.Topic(2)
		require.NoError(t, c.Begin(topic+"a", kafkatest.Records(topic, 0, "a")...)(kgo.TryCommit))
		end := c.Begin(topic+"b", kafkatest.Records(topic, 0, "aborted")...)
		c.Produce(topic, 0, "behind")
		cfg := from(c, topic)
		cfg.Bounded = true
		r := newJob(t).readBounded(cfg)
		r.await(1)
		require.NoError(t, end(kgo.TryAbort))
		assert.Equal(t, []string{"a", "behind"}, r.ended())
	},

	"each record goes to its own topic, once": func(t *testing.T, c *cluster) {
		main, other := c.Topic(1), c.Topic(1)
		cfg := to(c, main)
		cfg.TopicOf = func(r kafka.Record) string {
			topic, _, _ := strings.Cut(string(r.Value), ":")
			return topic
		}
		w := newJob(t).write(cfg)
		w.push(":a", other+":b")
		require.NoError(t, w.CrashInBatch())
		require.NoError(t, w.batch(other+":c"))
		assert.ErrorContains(t, w.batch(":d", "absent:e"), `there is no topic "absent"; create it, or correct TopicOf`)
		assert.Equal(t, []string{":a"}, written(c, main))
		assert.Equal(t, []string{other + ":b", other + ":c"}, written(c, other))
	},
}

func TestTopicOfNeedsNoTopicAndSparesTheLedger(t *testing.T) {
	t.Parallel()
	c := fake(t)
	c.Create("t", 1)
	cfg := kafka.SinkConfig{Brokers: c.Brokers, TopicOf: func(r kafka.Record) string { return string(r.Value) }}
	assert.ErrorContains(t, newJob(t).write(cfg).Start(), "give at least one")
	cfg.Ledger = "commits"
	for _, bad := range []string{"", "commits", "a b"} {
		assert.ErrorContains(t, newJob(t).write(cfg).batch(bad), "TopicOf has the topic")
	}
	require.NoError(t, newJob(t).write(cfg).batch("t"))
	assert.Equal(t, []string{"t"}, written(c, "t"))
	assert.ErrorIs(t, newJob(t).write(cfg).batch("t"), dstream.ErrSinkMismatch)
}

func TestAMistakenSelectionEndsTheJob(t *testing.T) {
	t.Parallel()
	c := fake(t)
	seed(c, "t", "a", "b")
	c.Expire("t", 0, 1)
	for message, cfg := range map[string]kafka.SourceConfig{
		"no regular expression":                 {Pattern: "a)(b"},
		"neither in Topics":                     {StartOffsets: kafka.Offsets{"u": {0: 0}}},
		"neither may be negative":               {EndOffsets: kafka.Offsets{"t": {0: -1}}},
		"but EndOffsets has 1":                  {StartOffsets: kafka.Offsets{"t": {0: 2}}, EndOffsets: kafka.Offsets{"t": {0: 1}}},
		"the topic has 1 partitions":            {EndOffsets: kafka.Offsets{"t": {1: 0}}},
		"which ends at 2":                       {StartOffsets: kafka.Offsets{"t": {0: 3}}},
		"offsets 0 to 0 of partition t-0 have ": {StartOffsets: kafka.Offsets{"t": {0: 0}}},
	} {
		cfg.Brokers, cfg.Topics = c.Brokers, []string{"t"}
		assert.ErrorContains(t, newJob(t).read(cfg).failure(), message)
	}
}
