// Package kafkatest fills and reads Kafka topics for tests, on a fake cluster or the real broker.
//
// Begin with [Fake] or [Real]. It uses franz-go's own producer and consumer, so what it reads does not
// depend on the connector under test.
package kafkatest

import (
	"context"
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

// patience bounds every wait. It is long so that a loaded machine fails no test.
const patience = 90 * time.Second

// Await polls until done returns true, and fails the test if that takes too long.
func Await(t testing.TB, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; !done(); pause = min(pause+pause/4, 100*time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "waited %v for %s", patience, what)
		time.Sleep(pause)
	}
}

// Cluster is a Kafka cluster as one test sees it.
type Cluster struct {
	Brokers []string
	Admin   *kadm.Client
	Fake    *kfake.Cluster // nil for the real broker

	t        testing.TB
	producer *kgo.Client
}

// Fake starts a cluster of three brokers in this process.
func Fake(t testing.TB, options ...kfake.Opt) *Cluster {
	fake, err := kfake.NewCluster(options...)
	require.NoError(t, err)
	t.Cleanup(fake.Close)
	c := connect(t, fake.ListenAddrs())
	c.Fake = fake
	return c
}

// Real returns the broker of scripts/servers.
func Real(t testing.TB) *Cluster {
	address := os.Getenv("MILLRACE_KAFKA")
	require.NotEmpty(t, address, `run "scripts/servers start kafka" and eval "$(scripts/servers env)"`)
	return connect(t, []string{address})
}

func connect(t testing.TB, brokers []string) *Cluster {
	c := &Cluster{t: t, Brokers: brokers}
	c.producer = c.Client()
	c.Admin = kadm.NewClient(c.producer)
	return c
}

// Restart stops the real broker, and returns once it is back.
func (c *Cluster) Restart() { c.control("restart") }

func (c *Cluster) control(command string) {
	output, err := exec.Command(os.Getenv("MILLRACE_SERVERS"), command, "kafka").CombinedOutput()
	require.NoError(c.t, err, "%s", output)
}

// Mark returns a function that restarts the real broker without what the topic's first partition has
// taken since, as a power cut or an unclean election would.
func (c *Cluster) Mark(topic string) (lose func()) {
	segment := filepath.Join(os.Getenv("MILLRACE_SERVER_DIR"), "kafka", "data", topic+"-0", "00000000000000000000.log")
	marked, err := os.Stat(segment)
	require.NoError(c.t, err)
	return func() {
		c.control("stop")
		require.NoError(c.t, os.Truncate(segment, marked.Size()))
		c.control("start")
	}
}

// Client returns a client that lasts as long as the test, and writes to each record's Partition.
func (c *Cluster) Client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(c.Brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.MetadataMinAge(10 * time.Millisecond), kgo.UnknownTopicRetries(-1), kgo.DisableClientMetrics(),
	}, options...)...)
	require.NoError(c.t, err)
	c.t.Cleanup(client.Close)
	return client
}

func (c *Cluster) context() context.Context {
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	c.t.Cleanup(cancel)
	return ctx
}

// Topic creates a topic and returns its name. Settings are pairs of a name and a value.
func (c *Cluster) Topic(partitions int, settings ...string) string {
	name := "test-" + rand.Text()[:10]
	c.Create(name, partitions, settings...)
	return name
}

// Create is [Cluster.Topic] with a given name.
func (c *Cluster) Create(topic string, partitions int, settings ...string) {
	configs := map[string]*string{}
	for pair := range slices.Chunk(settings, 2) {
		configs[pair[0]] = &pair[1]
	}
	_, err := c.Admin.CreateTopic(c.context(), int32(partitions), 1, configs, topic)
	require.NoError(c.t, err)
	c.awaitPartitions(topic, partitions)
}

// Grow adds partitions to a topic, up to the given number.
func (c *Cluster) Grow(topic string, partitions int) {
	replies, err := c.Admin.UpdatePartitions(c.context(), partitions, topic)
	require.NoError(c.t, err)
	require.NoError(c.t, replies.Error())
	c.awaitPartitions(topic, partitions)
}

func (c *Cluster) awaitPartitions(topic string, partitions int) {
	Await(c.t, "the partitions of "+topic, func() bool {
		c.producer.PurgeTopicsFromClient(topic)
		ends, err := c.Admin.ListEndOffsets(c.context(), topic)
		return err == nil && ends.Error() == nil && len(ends[topic]) == partitions
	})
}

// Delete deletes a topic.
func (c *Cluster) Delete(topic string) {
	_, err := c.Admin.DeleteTopic(c.context(), topic)
	require.NoError(c.t, err)
	Await(c.t, "the end of "+topic, func() bool {
		c.producer.PurgeTopicsFromClient(topic)
		topics, err := c.Admin.ListTopics(c.context(), topic)
		return err == nil && topics[topic].Err == kerr.UnknownTopicOrPartition //nolint:errorlint // kadm does not wrap it
	})
}

// Expire removes the records of a partition before offset, as retention would.
func (c *Cluster) Expire(topic string, partition int32, offset int64) {
	var offsets kadm.Offsets
	offsets.AddOffset(topic, partition, offset, -1)
	replies, err := c.Admin.DeleteRecords(c.context(), offsets)
	require.NoError(c.t, err)
	require.NoError(c.t, replies.Error())
}

// Compact turns compaction on, and waits until it has left so many records. The real broker spares
// the newest segment.
func (c *Cluster) Compact(topic string, left int) {
	_, err := c.Admin.AlterTopicConfigs(c.context(), []kadm.AlterConfig{
		{Name: "cleanup.policy", Value: new("compact")}, {Name: "min.cleanable.dirty.ratio", Value: new("0")},
	}, topic)
	require.NoError(c.t, err)
	if c.Fake != nil {
		c.Fake.Compact()
	}
	Await(c.t, "the compaction of "+topic, func() bool { return len(c.Read(topic)) == left })
}

// Records returns a record for each value, with the value's first byte as its key.
func Records(topic string, partition int32, values ...string) (records []*kgo.Record) {
	for _, value := range values {
		records = append(records, &kgo.Record{Topic: topic, Partition: partition, Key: []byte(value[:1]), Value: []byte(value)})
	}
	return records
}

// Produce writes the [Records] of the values.
func (c *Cluster) Produce(topic string, partition int32, values ...string) {
	c.Send(Records(topic, partition, values...)...)
}

// Send writes records.
func (c *Cluster) Send(records ...*kgo.Record) {
	require.NoError(c.t, c.producer.ProduceSync(c.context(), records...).FirstErr())
}

// Begin writes records in a transaction, and returns the function that ends it.
func (c *Cluster) Begin(id string, records ...*kgo.Record) (end func(kgo.TransactionEndTry) error) {
	producer := c.Client(kgo.TransactionalID(id), kgo.TransactionTimeout(5*time.Minute))
	require.NoError(c.t, producer.BeginTransaction())
	require.NoError(c.t, producer.ProduceSync(c.context(), records...).FirstErr())
	return func(how kgo.TransactionEndTry) error { return producer.EndTransaction(c.context(), how) }
}

// Read returns a topic's committed records, up to each partition's first open transaction.
func (c *Cluster) Read(topic string) (records []*kgo.Record) {
	ctx := c.context()
	ends, err := c.Admin.ListCommittedOffsets(ctx, topic)
	require.NoError(c.t, err)
	require.NoError(c.t, ends.Error())
	unread := map[int32]int64{}
	ends.Each(func(end kadm.ListedOffset) {
		if end.Offset > 0 {
			unread[end.Partition] = end.Offset
		}
	})
	consumer := c.Client(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(), kgo.FetchMaxWait(10*time.Millisecond), kgo.DisableFetchSessions())
	defer consumer.Close()
	for len(unread) > 0 {
		fetches := consumer.PollFetches(ctx)
		require.NoError(c.t, fetches.Err())
		for r := range fetches.RecordsAll() {
			if r.Offset+1 >= unread[r.Partition] {
				delete(unread, r.Partition)
			}
			if !r.Attrs.IsControl() {
				records = append(records, r)
			}
		}
	}
	return records
}

// Settled is Read once no transaction is open. A commit returns before its markers are written.
func (c *Cluster) Settled(topic string) []*kgo.Record {
	Await(c.t, "the transactions of "+topic+" to end", func() bool {
		ends, err := c.Admin.ListEndOffsets(c.context(), topic)
		stable, stableErr := c.Admin.ListCommittedOffsets(c.context(), topic)
		settled := err == nil && stableErr == nil && ends.Error() == nil && stable.Error() == nil
		ends.Each(func(end kadm.ListedOffset) { settled = settled && stable[topic][end.Partition].Offset >= end.Offset })
		return settled
	})
	return c.Read(topic)
}

// Progress returns the sum of the offsets that a group has committed.
func (c *Cluster) Progress(group string) (sum int64) {
	offsets, _ := c.Admin.FetchOffsets(c.context(), group) // there may be no such group yet
	offsets.Each(func(o kadm.OffsetResponse) { sum += o.At })
	return sum
}

// End returns the sum of a topic's end offsets, which open transactions and markers count towards.
func (c *Cluster) End(topic string) (sum int64) {
	Await(c.t, "the offsets of "+topic, func() bool {
		ends, err := c.Admin.ListEndOffsets(c.context(), topic)
		sum = 0
		ends.Each(func(end kadm.ListedOffset) { sum += end.Offset })
		return err == nil && ends.Error() == nil
	})
	return sum
}
