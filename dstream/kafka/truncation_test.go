package kafka_test

import (
	"context"
	"net"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/internal/testing/kafkatest"
)

// diverging is two replicas of the topic "t" that share only its first record, "a".
type diverging struct {
	leader, stale *cluster
	serving       atomic.Pointer[cluster]
}

func diverge(t *testing.T) *diverging {
	t.Parallel()
	data, backup := t.TempDir(), t.TempDir()
	early := kafkatest.Fake(t, kfake.NumBrokers(1), kfake.DataDir(data))
	early.Create("t", 1)
	early.Produce("t", 0, "a")
	early.Fake.Close()
	require.NoError(t, os.CopyFS(backup, os.DirFS(data)))
	d := &diverging{
		leader: kafkatest.Fake(t, kfake.NumBrokers(1), kfake.DataDir(data)),
		stale:  kafkatest.Fake(t, kfake.NumBrokers(1), kfake.DataDir(backup)),
	}
	d.serving.Store(d.leader)
	return d
}

func (d *diverging) read(t *testing.T, since time.Time) reading {
	cfg := from(d.leader, "t")
	cfg.Since, cfg.Group = since, "g"
	cfg.Options = append(cfg.Options, kgo.Dialer(func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, d.serving.Load().Brokers[0])
	}))
	return newJob(t).read(cfg)
}

// elect has the stale replica take the values, so many epochs later, and then replace the leader.
func (d *diverging) elect(epochs int, values ...string) {
	for range epochs {
		d.stale.Fake.ShufflePartitionLeaders()
	}
	d.stale.Produce("t", 0, values...)
	d.serving.Store(d.stale)
	d.leader.Fake.Close()
}

func TestTruncationUnderARunningJob(t *testing.T) {
	d := diverge(t)
	d.leader.Produce("t", 0, "b", "c")
	r := d.read(t, time.Time{})
	r.await(3)
	d.elect(1, "x", "y", "z")
	r.expectLoss("the brokers have lost offsets 1 to 2 of partition t-0")
	assert.Equal(t, []string{"a", "b", "c"}, r.values())

	r = r.skipping()
	r.expectPastGaps(1, "x", "y", "z")
	require.NoError(t, r.Close())
	d.stale.Produce("t", 0, "next")
	r.cfg.SkipExpired = false
	assert.Equal(t, []string{"next"}, r.again().await(1), "the gap is behind the job for good")
}

func TestTruncationBeforeAReplay(t *testing.T) {
	d := diverge(t)
	d.leader.Produce("t", 0, "b", bulky)
	r := d.read(t, time.Time{})
	r.crashAfterBulky()
	d.elect(1, "x", "y", "z")
	r.again().expectLoss("the brokers have lost offsets 1 to 2 of partition t-0")
	r = r.skipping()
	r.expectPastGaps(2, "a", "x", "y", "z")
	assert.Len(t, r.ByTime()[time.Second], 1, "the replayed batch has none of the new leader's records")
}

func TestTruncationBeforeAnyRecordIsRead(t *testing.T) {
	d := diverge(t)
	d.leader.Produce("t", 0, "b", "c")
	r := d.read(t, time.Now().Add(time.Hour))
	r.until("the first position", func() bool { return d.leader.Progress("g") == 3 })
	require.NoError(t, r.Close())
	d.elect(1, "x", "y", "z")
	r.skipping().expectPastGaps(1, "x", "y", "z")
}

func TestTruncationOfAWholeEpoch(t *testing.T) {
	for name, epochs := range map[string]int{"the new leader never saw it": 2, "the cluster is restored to before it": 0} {
		t.Run(name, func(t *testing.T) {
			d := diverge(t)
			d.leader.Fake.ShufflePartitionLeaders()
			d.leader.Produce("t", 0, "b", "c")
			r := d.read(t, time.Time{})
			r.await(3)
			require.NoError(t, r.Close())
			d.stale.Produce("t", 0, "u", "v") // so that its first epoch ends at the job's offset
			d.elect(epochs, "x")
			r.again().expectLoss("the brokers have lost offsets 1 to 2 of partition t-0")
			r.skipping().expectPastGaps(1, "u", "v", "x")
		})
	}
}

// reportEpochEnd has a cluster say that the job's epoch is unknown to it, and the one before ended at an offset.
func reportEpochEnd(c *cluster, epoch int32, end int64) {
	c.Fake.ControlKey(kmsg.OffsetForLeaderEpoch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		c.Fake.KeepControl()
		reply := request.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
		reply.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{
			{Topic: "t", Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{{LeaderEpoch: epoch, EndOffset: end}}},
		}
		return reply, nil, true
	})
}

// A replica that is built from a compacted log never hears of an epoch whose records are all gone.
func TestAnEpochThatCompactionRemovedIsNoTruncation(t *testing.T) {
	t.Parallel()
	c := fake(t)
	c.Create("t", 1)
	c.Produce("t", 0, "a")
	c.Fake.ShufflePartitionLeaders()
	c.Produce("t", 0, "b1")
	r := newJob(t).read(from(c, "t"))
	r.await(2)
	require.NoError(t, r.Close())
	c.Fake.ShufflePartitionLeaders()
	c.Produce("t", 0, "b2")
	c.Produce("t", 0, "c")
	c.Compact("t", 3)
	reportEpochEnd(c, 0, 2)
	assert.Equal(t, []string{"b2", "c"}, r.again().await(2))
}
