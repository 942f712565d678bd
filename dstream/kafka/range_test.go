package kafka_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/internal/testing/kafkatest"
)

func TestRanges(t *testing.T) { rangeScenarios.run(t, fake) }

// backlog fills two partitions in small record batches, and returns each one's values.
func backlog(c *cluster, topic string) (values [2][]string) {
	for i := range 60 {
		var batch []string
		for j := range 10 {
			batch = append(batch, fmt.Sprint(i, "-", j, strings.Repeat("x", 500)))
		}
		c.Produce(topic, int32(i%2), batch...)
		values[i%2] = append(values[i%2], batch...)
	}
	return values
}

// readBacklog returns once the first batch has more input than a budget of 256 KiB could hold.
func readBacklog(t *testing.T, c *cluster, topic string) reading {
	cfg := from(c, topic)
	cfg.Options = append(cfg.Options, kgo.FetchMaxPartitionBytes(1))
	r := newJob(t, dstream.WithMemory(256<<10), dstream.WithRateControl(true)).read(cfg)
	listener := r.Context().Listen(func(dstream.Event) {})
	require.NoError(t, r.Start())
	kafkatest.Await(t, "the source to wait", func() bool { return listener.Status().Holding != "" })
	require.Less(t, r.Context().Stats().Buffered, int64(64<<10), "the rest waits in Kafka")
	return r
}

func byPartition(r reading) (values [2][]string) {
	for _, record := range r.Records() {
		values[record.Partition] = append(values[record.Partition], string(record.Value))
	}
	return values
}

var rangeScenarios = scenarios{
	"a backlog is fetched by the tasks, without what is aborted or uncommitted": func(t *testing.T, c *cluster) {
		topic := c.Topic(2)
		want := backlog(c, topic)
		require.NoError(t, c.Begin(topic+"-aborted", kafkatest.Records(topic, 0, "aborted")...)(kgo.TryAbort))
		c.Produce(topic, 0, "after")
		end := c.Begin(topic+"-open", kafkatest.Records(topic, 1, "open")...)
		want[0] = append(want[0], "after")

		r := readBacklog(t, c, topic)
		r.await(601)
		require.Equal(t, want, byPartition(r))
		require.NoError(t, end(kgo.TryCommit))
		r.await(602)
		want[1] = append(want[1], "open")
		require.Equal(t, want, byPartition(r))
		require.EqualValues(t, 602, r.Context().Stats().Records)
	},

	"a batch of ranges is replayed": func(t *testing.T, c *cluster) {
		topic := c.Topic(2)
		want := backlog(c, topic)
		r := readBacklog(t, c, topic)
		require.NoError(t, r.CrashInBatch())
		first := r.Records()
		r = r.again()
		r.await(600)
		require.Equal(t, first, r.Records()[:len(first)])
		require.Equal(t, want, byPartition(r))
	},
}
