package kafka_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/kafka"
)

// A job copies the topic "in" to the topic "out", in capitals.
func Example() {
	ctx, demo := context.Background(), kfake.MustCluster(kfake.SeedTopics(1, "in", "out"))
	defer demo.Close()
	brokers := demo.ListenAddrs()

	job := dstream.NewContext(100 * time.Millisecond)
	records := kafka.Source(job, kafka.SourceConfig{Brokers: brokers, Topics: []string{"in"}})
	loud := dstream.Map(records, func(r kafka.Record) kafka.Record { return kafka.Record{Value: bytes.ToUpper(r.Value)} })
	loud.WriteTo(kafka.Sink(kafka.SinkConfig{Brokers: brokers, Topic: "out"}))
	if err := job.Start(); err != nil {
		log.Fatal(err)
	}

	client, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.ConsumeTopics("out"), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	client.Produce(ctx, &kgo.Record{Topic: "in", Value: []byte("hello")}, nil)
	client.PollFetches(ctx).EachRecord(func(r *kgo.Record) { fmt.Println(string(r.Value)) })
	job.Stop()
	fmt.Println(job.Wait(ctx))
	// Output:
	// HELLO
	// <nil>
}
