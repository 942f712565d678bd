package kafka_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/millrace/millrace/dstream/kafka"
	"github.com/millrace/millrace/internal/testing/kafkatest"
)

func TestLoss(t *testing.T) { lossScenarios.run(t, fake) }

func (r reading) expectLoss(description string) {
	r.t.Helper()
	err := r.failure()
	assert.ErrorIs(r.t, err, kafka.ErrExpired)
	assert.ErrorContains(r.t, err, description)
	assert.ErrorContains(r.t, err, "SkipExpired")
}

func (r reading) expectPastGaps(gaps int64, values ...string) {
	r.t.Helper()
	assert.Equal(r.t, values, r.await(len(values)))
	assert.Equal(r.t, gaps, r.Context().Stats().Gaps)
	assert.Contains(r.t, r.log.String(), "going on past a gap")
}

var lossScenarios = scenarios{
	"what expired before the first start is not missed": func(t *testing.T, c *cluster) {
		topic := c.Topic(1)
		c.Produce(topic, 0, "a", "b", "c")
		c.Expire(topic, 0, 2)
		assert.Equal(t, []string{"c"}, newJob(t).read(from(c, topic)).await(1))
	},

	"records expire while the job is down": func(t *testing.T, c *cluster) {
		topic := c.Topic(2)
		c.Produce(topic, 1, "a")
		r := newJob(t).read(from(c, topic))
		r.await(1)
		require.NoError(t, r.Close())
		c.Produce(topic, 1, "b", "c", "d")
		c.Expire(topic, 1, 3)
		r.again().expectLoss("offsets 1 to 2 of partition " + topic + "-1")
		r = r.skipping()
		r.expectPastGaps(1, "d")

		require.NoError(t, r.Close())
		c.Produce(topic, 1, "e")
		r.cfg.SkipExpired = false
		assert.Equal(t, []string{"e"}, r.again().await(1), "the gap is behind the job for good")
	},

	"records come and expire in a partition that was empty or not there": func(t *testing.T, c *cluster) {
		topic := c.Topic(2)
		c.Produce(topic, 0, "a")
		r := newJob(t).read(from(c, topic))
		r.await(1)
		require.NoError(t, r.Close())
		c.Grow(topic, 3)
		for _, partition := range []int32{1, 2} {
			c.Produce(topic, partition, "lost", "kept")
			c.Expire(topic, partition, 1)
		}
		r.again().expectLoss("offsets 0 to 0 of partition " + topic)
		r.skipping().expectPastGaps(2, "kept", "kept")
	},

	"records expire before their replay": func(t *testing.T, c *cluster) {
		topic := c.Topic(1)
		c.Produce(topic, 0, "a", "b", "c", bulky)
		r := newJob(t).read(from(c, topic))
		r.crashAfterBulky()
		c.Produce(topic, 0, "d")
		c.Expire(topic, 0, 2)
		r.again().expectLoss("offsets 0 to 1 of partition " + topic + "-0")
		r.skipping().expectPastGaps(1, "c", bulky, "d")
	},

	"the topic is created again, with fewer partitions and more records": func(t *testing.T, c *cluster) {
		topic := c.Topic(2)
		c.Produce(topic, 0, "a")
		c.Produce(topic, 1, "b")
		r := newJob(t).read(from(c, topic))
		r.await(2)
		require.NoError(t, r.Close())
		c.Delete(topic)
		c.Create(topic, 1)
		c.Produce(topic, 0, "x", "y")
		r.again().expectLoss("from offset 1 on, as the topic was deleted and created again")
		r.skipping().expectPastGaps(2, "x", "y")
	},

	"the topic is created again under a running job": func(t *testing.T, c *cluster) {
		topic := c.Topic(1)
		c.Produce(topic, 0, "a")
		r := newJob(t).read(from(c, topic))
		r.await(1)
		c.Delete(topic)
		r.until("a warning", func() bool { return strings.Contains(r.log.String(), "there is no topic") })
		c.Create(topic, 1)
		c.Produce(topic, 0, "x", "y")
		r.expectLoss("partition " + topic + "-0 from offset 1 on")
		assert.Equal(t, []string{"a"}, r.values())
	},

	"the topic is created again before a replay": func(t *testing.T, c *cluster) {
		topic := c.Topic(1)
		c.Produce(topic, 0, "a", bulky)
		r := newJob(t).read(from(c, topic))
		r.crashAfterBulky()
		c.Delete(topic)
		c.Create(topic, 1)
		c.Produce(topic, 0, "x", "y", "z")
		r.again().expectLoss("created again")
		r.skipping().expectPastGaps(2, "x", "y", "z")
	},
}

func TestLossOfTheLogsEnd(t *testing.T) {
	backup, data := t.TempDir(), t.TempDir()
	early := kafkatest.Fake(t, kfake.NumBrokers(1), kfake.DataDir(data))
	topic := early.Topic(1)
	early.Produce(topic, 0, "a")
	early.Fake.Close()
	require.NoError(t, os.CopyFS(backup, os.DirFS(data)))

	c := kafkatest.Fake(t, kfake.NumBrokers(1), kfake.DataDir(data))
	c.Produce(topic, 0, "b", "c")
	r := newJob(t).read(from(c, topic))
	r.await(3)
	require.NoError(t, r.Close())

	restored := kafkatest.Fake(t, kfake.NumBrokers(1), kfake.DataDir(backup))
	r.cfg = from(restored, topic)
	r.again().expectLoss("the brokers have lost offsets 1 to 2 of partition " + topic + "-0")
	r = r.skipping()
	r.until("the gap", func() bool { return r.Context().Stats().Gaps > 0 })
	restored.Produce(topic, 0, "d")
	r.expectPastGaps(1, "d")
}
