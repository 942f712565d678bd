// Package broker makes and removes the Kafka topics of the benchmarks.
package broker

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Partitions is how many each topic has.
const Partitions = 4

// Topic is a new topic, and a producer of uncompressed records for it.
type Topic struct {
	*kgo.Client
	Name    string
	failure atomic.Pointer[error]
}

// NewTopic creates a topic whose name begins with prefix. Its records never expire, whatever their timestamps.
func NewTopic(ctx context.Context, address, prefix string, options ...kgo.Opt) (*Topic, error) {
	name := prefix + "-" + rand.Text()[:8]
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(address), kgo.DefaultProduceTopic(name),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProducerBatchMaxBytes(128<<10))...)
	if err != nil {
		return nil, err
	}
	_, err = kadm.NewClient(client).CreateTopic(ctx, Partitions, 1, map[string]*string{"retention.ms": new("-1")}, name)
	if err != nil {
		client.Close()
		return nil, fmt.Errorf("creating a topic at %s: %w", address, err)
	}
	return &Topic{Client: client, Name: name}, nil
}

// Send produces a record, whose failure Sync reports.
func (t *Topic) Send(ctx context.Context, r *kgo.Record) { t.Produce(ctx, r, t.sent) }

func (t *Topic) sent(_ *kgo.Record, err error) {
	if err != nil {
		t.failure.CompareAndSwap(nil, new(err))
	}
}

// Sync returns once all that was sent is stored.
func (t *Topic) Sync(ctx context.Context) error {
	err := t.Flush(ctx)
	if failure := t.failure.Load(); failure != nil {
		return errors.Join(err, *failure)
	}
	return err
}

// Remove deletes the topic and closes the producer.
func (t *Topic) Remove() {
	defer t.Close()
	if _, err := kadm.NewClient(t.Client).DeleteTopic(context.Background(), t.Name); err != nil {
		log.Printf("topic %s stays: %v", t.Name, err)
	}
}
