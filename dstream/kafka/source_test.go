package kafka_test

import (
	"context"
	"fmt"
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
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/eventtime"
	"github.com/millrace/millrace/dstream/kafka"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/internal/testing/kafkatest"
)

func TestSource(t *testing.T) { sourceScenarios.run(t, fake) }

var sourceScenarios = scenarios{
	"every field arrives": func(t *testing.T, c *cluster) {
		topic, at := c.Topic(2), time.Now().Truncate(time.Second)
		c.Send(
			&kgo.Record{Topic: topic, Partition: 1, Timestamp: at, Key: []byte("k"), Value: []byte("\xff\x00"),
				Headers: []kgo.RecordHeader{{Key: "h", Value: []byte("1")}, {Key: "h"}}},
			&kgo.Record{Topic: topic, Partition: 1, Timestamp: at.Add(-time.Hour), Key: []byte("tombstone")},
			&kgo.Record{Topic: topic, Partition: 1, Timestamp: at, Value: []byte{}},
		)
		r := newJob(t).read(from(c, topic))
		r.await(3)
		assert.Equal(t, []kafka.Record{
			{Topic: topic, Partition: 1, Offset: 0, Timestamp: at, Key: []byte("k"), Value: []byte("\xff\x00"),
				Headers: []kafka.Header{{Key: "h", Value: []byte("1")}, {Key: "h"}}},
			{Topic: topic, Partition: 1, Offset: 1, Timestamp: at.Add(-time.Hour), Key: []byte("tombstone")},
			{Topic: topic, Partition: 1, Offset: 2, Timestamp: at, Value: []byte{}},
		}, r.Records())
	},

	"a record without a timestamp has the zero time, and event time rejects it": func(t *testing.T, c *cluster) {
		topic := c.Topic(1)
		c.Send(&kgo.Record{Topic: topic, Value: []byte("undated"), Timestamp: time.UnixMilli(-1)})
		c.Produce(topic, 0, "dated")
		j := newJob(t)
		records := kafka.Source(j.Context(), from(c, topic))
		all := streamtest.Record(records)
		timed, _ := eventtime.Assign(records, func(r kafka.Record) time.Time { return r.Timestamp })
		streamtest.Record(timed.Records())
		j.until("the records", func() bool { return len(all.Records()) == 2 })
		assert.Zero(t, all.Records()[0].Timestamp)
		assert.EqualValues(t, 1, j.Context().Stats().Rejected)
	},

	"every compression is read, and its records last": func(t *testing.T, c *cluster) {
		topic := c.Topic(1)
		r := newJob(t).read(from(c, topic, topic))
		var want []string
		for i, codec := range []kgo.CompressionCodec{
			kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression(), kgo.NoCompression(),
		} {
			want = append(want, strings.Repeat(fmt.Sprint(i), 1000))
			producer := c.Client(kgo.ProducerBatchCompression(codec))
			require.NoError(t, producer.ProduceSync(t.Context(), kafkatest.Records(topic, 0, want[i])...).FirstErr())
			require.Equal(t, want, r.await(i+1))
		}
	},

	"a record larger than a fetch and the budget is read": func(t *testing.T, c *cluster) {
		topic := c.Topic(1)
		want := []string{"a", strings.Repeat("b", 500_000), "c"}
		producer := c.Client(kgo.ProducerBatchCompression(kgo.NoCompression()))
		require.NoError(t, producer.ProduceSync(t.Context(), kafkatest.Records(topic, 0, want...)...).FirstErr())
		cfg := from(c, topic)
		cfg.Options = append(cfg.Options, kgo.FetchMaxBytes(1024), kgo.FetchMaxPartitionBytes(1024))
		assert.Equal(t, want, newJob(t, dstream.WithMemory(64<<10)).read(cfg).await(3))
	},

	"a backlog keeps to the budget and to order, across crashes": func(t *testing.T, c *cluster) {
		const budget, each = 64 << 10, 400
		topics, want := []string{c.Topic(3), c.Topic(1)}, map[string][]string{}
		for i, topic := range []string{topics[0], topics[0], topics[0], topics[1]} {
			name := fmt.Sprint(topic, i%3)
			for n := range each {
				want[name] = append(want[name], fmt.Sprintf("%d%0200d", i, n))
			}
			c.Produce(topic, int32(i%3), want[name]...)
		}
		r := newJob(t, dstream.WithMemory(budget)).read(from(c, topics...))
		for len(r.Records()) < 4*each {
			r.await(len(r.Records()) + 1)
			require.NoError(t, r.CrashInBatch())
		}
		require.NoError(t, r.Advance(1))
		got := map[string][]string{}
		for _, batch := range r.Batches() {
			assert.LessOrEqual(t, len(batch)*200, budget)
			for _, record := range batch {
				name := fmt.Sprint(record.Topic, record.Partition)
				got[name] = append(got[name], string(record.Value))
			}
		}
		assert.Equal(t, want, got)
	},

	"a replayed batch has its own records and no later ones": func(t *testing.T, c *cluster) {
		topic := c.Topic(1)
		c.Produce(topic, 0, "a", "b", bulky)
		first := newJob(t).read(from(c, topic))
		first.crashAfterBulky()
		c.Produce(topic, 0, "later")
		second := first.again()
		assert.Equal(t, []string{"a", "b", bulky, "later"}, second.await(4))
		assert.Equal(t, first.Records(), second.ByTime()[time.Second])
	},

	"only committed records are read, and markers hang nothing": func(t *testing.T, c *cluster) {
		topic := c.Topic(1)
		write := func(value string) func(kgo.TransactionEndTry) error {
			return c.Begin(topic+value[:1], kafkatest.Records(topic, 0, value)...)
		}
		require.NoError(t, write("aborted")(kgo.TryAbort))
		require.NoError(t, write("committed")(kgo.TryCommit))
		endBulky := write(bulky)
		require.NoError(t, write("dropped")(kgo.TryAbort))
		require.NoError(t, endBulky(kgo.TryCommit))
		endOpen := write("open")
		c.Produce(topic, 0, "behind")

		first := newJob(t).read(from(c, topic))
		first.crashAfterBulky()
		second := first.again()
		require.NoError(t, second.Advance(3))
		assert.Equal(t, []string{"committed", bulky}, second.values())
		require.NoError(t, endOpen(kgo.TryCommit))
		assert.Equal(t, []string{"committed", bulky, "open", "behind"}, second.await(4))
		assert.Zero(t, second.Context().Stats().Gaps)
	},

	"compaction leaves no gap, before a read or a replay": func(t *testing.T, c *cluster) {
		topic := c.Topic(1, "segment.ms", "1")
		produce := func(hoursAgo int, values ...string) { // each call begins a segment
			records := kafkatest.Records(topic, 0, values...)
			for _, r := range records {
				r.Timestamp = time.Now().Add(-time.Duration(hoursAgo) * time.Hour)
			}
			c.Send(records...)
		}
		produce(3, "a1", "b1", "a2", bulky)
		first := newJob(t).read(from(c, topic))
		first.crashAfterBulky()
		produce(2, "a3", "z2")
		produce(1, "end")
		c.Compact(topic, 4)

		second := first.again()
		assert.Equal(t, []string{"b1", "a3", "z2", "end"}, second.await(4))
		assert.Len(t, second.ByTime()[time.Second], 1)
		assert.Contains(t, second.log.String(), "removed=3")
		assert.Zero(t, second.Context().Stats().Gaps)
		assert.Equal(t, []string{"b1", "a3", "z2", "end"}, newJob(t).read(from(c, topic)).await(4))
	},

	"added partitions are read from their first record": func(t *testing.T, c *cluster) {
		topic := c.Topic(1)
		c.Produce(topic, 0, "before Since")
		cfg := from(c, topic)
		cfg.Since, cfg.Group = time.Now().Add(time.Hour), topic
		r := newJob(t).read(cfg)
		r.until("the first position", func() bool { return c.Progress(topic) == 1 })
		c.Grow(topic, 2)
		c.Produce(topic, 1, "running")
		r.await(1)
		require.NoError(t, r.Close())
		c.Grow(topic, 3)
		c.Produce(topic, 2, "stopped")
		assert.Equal(t, []string{"running", "stopped"}, r.await(2))
	},

	"Since holds only for the first start": func(t *testing.T, c *cluster) {
		topic := c.Topic(1)
		records := kafkatest.Records(topic, 0, "old", "new")
		records[0].Timestamp = time.Now().Add(-2 * time.Hour)
		c.Send(records...)
		cfg := from(c, topic)
		cfg.Since = time.Now().Add(-time.Hour)
		r := newJob(t).read(cfg)
		assert.Equal(t, []string{"new"}, r.await(1))
		require.NoError(t, r.Close())
		c.Produce(topic, 0, "while down")
		r.cfg.Since = time.Now().Add(time.Hour)
		assert.Equal(t, []string{"while down"}, r.again().await(1))
	},

	"the group's lag follows the checkpoint down to zero": func(t *testing.T, c *cluster) {
		topic := c.Topic(2)
		c.Produce(topic, 0, "a", bulky)
		cfg := from(c, topic)
		cfg.Group = topic
		r := newJob(t).read(cfg)
		r.crashAfterBulky()
		assert.Zero(t, c.Progress(cfg.Group), "no checkpoint has the batch yet")

		require.NoError(t, c.Begin(topic, kafkatest.Records(topic, 1, "b")...)(kgo.TryCommit))
		r.until("the offsets, past the marker", func() bool { return c.Progress(cfg.Group) == 4 })
		lags, err := c.Admin.Lag(t.Context(), cfg.Group)
		require.NoError(t, err)
		assert.Len(t, lags[cfg.Group].Lag[topic], 2)
		assert.Zero(t, lags[cfg.Group].Lag.Total())
	},

	"a group with members costs a warning and no records": func(t *testing.T, c *cluster) {
		topic, joined := c.Topic(1), make(chan struct{}, 1)
		c.Client(kgo.ConsumerGroup(topic), kgo.ConsumeTopics(topic),
			kgo.OnPartitionsAssigned(func(context.Context, *kgo.Client, map[string][]int32) {
				select {
				case joined <- struct{}{}:
				default:
				}
			}))
		kafkatest.Await(t, "the member", func() bool { return len(joined) > 0 })
		c.Produce(topic, 0, "a")
		cfg := from(c, topic)
		cfg.Group = topic
		r := newJob(t).read(cfg)
		assert.Equal(t, []string{"a"}, r.await(1))
		r.until("the warning", func() bool { return strings.Contains(r.log.String(), "another consumer is using it") })
	},
}

func TestSourceKeepsToMaxRate(t *testing.T) {
	c := fake(t)
	topic := c.Topic(1)
	c.Produce(topic, 0, slices.Repeat([]string{"a"}, 500)...)
	r := newJob(t).read(from(c, topic), dstream.WithMaxRate(100))
	assert.Len(t, r.await(500), 500)
	for _, batch := range r.Batches() {
		assert.LessOrEqual(t, len(batch), 210, "what was allowed before the tick, and after it")
	}
}

func TestSourceFollowsLeadersAndOutlastsErrors(t *testing.T) {
	t.Parallel()
	c := fake(t)
	topic := c.Topic(4)
	r := newJob(t).read(from(c, topic))
	var want []string
	for round, err := range []*kerr.Error{kerr.KafkaStorageError, kerr.OffsetOutOfRange, kerr.UnknownTopicID} {
		c.Fake.ShufflePartitionLeaders()
		fault := c.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Err: err})
		r.until("the fault", func() bool { return fault.Hits() > 0 })
		for partition := range int32(4) {
			want = append(want, fmt.Sprint(round, partition))
			c.Produce(topic, partition, want[len(want)-1])
		}
		require.ElementsMatch(t, want, r.await(len(want)))
	}
	assert.Zero(t, r.Context().Stats().Gaps)
}

func TestReplayTakesNoEmptyReplyForTheEnd(t *testing.T) {
	c := fake(t)
	topic := c.Topic(1)
	c.Produce(topic, 0, "a", bulky)
	first := newJob(t).read(from(c, topic))
	first.crashAfterBulky()
	empty := 5
	c.Fake.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		c.Fake.KeepControl()
		if request.(*kmsg.FetchRequest).Topics[0].Partitions[0].FetchOffset > 0 {
			return nil, nil, false
		}
		empty--
		return request.ResponseKind(), nil, empty >= 0
	})
	second := first.again()
	require.NoError(t, second.Start())
	assert.Equal(t, []string{"a", bulky}, second.values())
	assert.Contains(t, second.log.String(), "the broker sent nothing")
}

func TestPositionsOutlastAnUpgradeThatBringsTopicIDs(t *testing.T) {
	c := fake(t)
	topic := c.Topic(1)
	c.Produce(topic, 0, "a", bulky)
	cfg := from(c, topic)
	cfg.Options = append(cfg.Options, kgo.MaxVersions(kversion.V2_7_0()))
	old := newJob(t).read(cfg)
	old.crashAfterBulky()
	c.Produce(topic, 0, "b")
	old.cfg = from(c, topic)
	upgraded := old.again()
	assert.Equal(t, []string{"a", bulky, "b"}, upgraded.await(3))
	require.NoError(t, upgraded.Close())

	c.Delete(topic)
	c.Create(topic, 1)
	assert.ErrorContains(t, upgraded.again().failure(), "created again")
}
