package registry_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/kafka"
	"github.com/millrace/millrace/dstream/kafka/registry"
	"github.com/millrace/millrace/dstream/streamtest"
)

// One job writes orders in Avro, and another reads them.
func Example() {
	demo, demoRegistry := kfake.MustCluster(kfake.SeedTopics(1, "orders")), srfake.New()
	defer demo.Close()
	defer demoRegistry.Close()
	brokers, url := demo.ListenAddrs(), demoRegistry.URL()

	type Order struct {
		Item  string `avro:"item"`
		Cents int64  `avro:"cents"`
	}
	schemas, err := registry.New(registry.Config{URL: url})
	if err != nil {
		log.Fatal(err)
	}
	codec, err := registry.Avro[Order](schemas, "")
	if err != nil {
		log.Fatal(err)
	}

	writer := streamtest.New(time.Second)
	orders := streamtest.Batches(writer, []Order{{"tea", 350}})
	orders.WriteTo(registry.Sink(kafka.SinkConfig{Brokers: brokers, Topic: "orders"},
		func(ctx context.Context, o Order) (kafka.Record, error) {
			value, err := codec.Encode(ctx, "orders-value", o)
			return kafka.Record{Key: []byte(o.Item), Value: value}, err
		}))
	if err := writer.Run(1); err != nil {
		log.Fatal(err)
	}

	job := dstream.NewContext(100 * time.Millisecond)
	records := kafka.Source(job, kafka.SourceConfig{Brokers: brokers, Topics: []string{"orders"}, Bounded: true})
	decoded, _ := registry.Decode(records, func(r kafka.Record) (Order, error) { return codec.Decode(r.Value) }, dstream.Skip)
	read := streamtest.Record(decoded)
	if err := job.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
	fmt.Println(read.Records())
	// Output: [{tea 350}]
}
