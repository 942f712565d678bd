//go:build integration

package kafka_test

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"runtime"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/kafka"
	"github.com/millrace/millrace/internal/testing/kafkatest"
	"github.com/millrace/millrace/rdd"
)

const benchRecords = 4_000_000

// BenchmarkSource reads one topic in turns with a bare consumer and with a job that has a checkpoint.
// Both start cold, read committed records, and add up the sizes of the values. "of-bare" is the job's
// share of the bare rate, and "of-bare-cpu" the same per second of this process's processor time.
func BenchmarkSource(b *testing.B) {
	c := kafkatest.Real(b)
	topic := c.Topic(4)
	defer c.Delete(topic)
	size := fill(b, c, topic)
	readBare(b, c, topic, size) // warms the broker
	var bare, job cost
	for b.Loop() {
		bare.add(b, func() { readBare(b, c, topic, size) })
		job.add(b, func() { readInJob(b, c, topic, size) })
	}
	records := float64(b.N) * benchRecords
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(records/bare.wall.Seconds(), "bare-records/s")
	b.ReportMetric(records/job.wall.Seconds(), "records/s")
	b.ReportMetric(bare.wall.Seconds()/job.wall.Seconds(), "of-bare")
	b.ReportMetric(bare.cpu.Seconds()/job.cpu.Seconds(), "of-bare-cpu")
}

// fill writes clicks of about 100 bytes with the producer's default compression, and returns their size.
func fill(b *testing.B, c *cluster, topic string) (size int64) {
	producer, random := c.Client(), rand.New(rand.NewPCG(1, 2))
	for i := range benchRecords {
		user := fmt.Appendf(nil, "u%07d", random.IntN(1e6))
		value := fmt.Appendf(nil, `{"user":"%s","path":"/items/%d","request":"%016x","status":200,"millis":%d}`,
			user, random.IntN(1e5), random.Uint64(), random.IntN(1000))
		size += int64(len(value))
		producer.Produce(b.Context(), &kgo.Record{Topic: topic, Partition: int32(i % 4), Key: user, Value: value}, nil)
	}
	require.NoError(b, producer.Flush(b.Context()))
	require.EqualValues(b, benchRecords, c.End(topic))
	return size
}

func readBare(b *testing.B, c *cluster, topic string, size int64) {
	consumer, err := kgo.NewClient(kgo.SeedBrokers(c.Brokers...), kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	require.NoError(b, err)
	defer consumer.Close()
	for size > 0 {
		fetches := consumer.PollFetches(b.Context())
		require.NoError(b, fetches.Err())
		fetches.EachRecord(func(r *kgo.Record) { size -= int64(len(r.Value)) })
	}
	require.Zero(b, size)
}

func readInJob(b *testing.B, c *cluster, topic string, size int64) {
	job := dstream.NewContext(50*time.Millisecond, dstream.WithCheckpoint(b.TempDir()), dstream.WithLogger(slog.New(slog.DiscardHandler)))
	records := kafka.Source(job, kafka.SourceConfig{Brokers: c.Brokers, Topics: []string{topic}})
	var seen atomic.Int64
	sizes := dstream.Map(records, func(r kafka.Record) int64 { return int64(len(r.Value)) })
	sizes.Reduce(func(x, y int64) int64 { return x + y }).ForeachRDD(func(ctx context.Context, r *rdd.RDD[int64], _ time.Time) error {
		sums, err := r.Collect(ctx)
		if len(sums) > 0 && seen.Add(sums[0]) >= size {
			job.Stop()
		}
		return err
	})
	require.NoError(b, job.Run(b.Context()))
	require.Equal(b, size, seen.Load())
}

type cost struct{ wall, cpu time.Duration }

func (c *cost) add(b *testing.B, run func()) {
	cpu := func() time.Duration {
		var usage syscall.Rusage
		require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	runtime.GC()
	began, used := time.Now(), cpu()
	run()
	c.wall += time.Since(began)
	c.cpu += cpu() - used
}
