package mqtt_test

import (
	"context"
	"log"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/mqtt"
)

// A job counts each sensor's readings, second by second.
func Example() {
	job := dstream.NewContext(time.Second, dstream.WithCheckpoint("state"))
	readings := mqtt.Source(job, mqtt.SourceConfig{URL: "mqtt://localhost", ClientID: "counter", Topics: []string{"sensors/#"}})
	pairs := dstream.Map(readings, func(m mqtt.Message) dstream.Pair[string, int] { return dstream.KV(m.Topic, 1) })
	dstream.ReduceByKey(pairs, func(a, b int) int { return a + b }).Print(10)
	if err := job.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
}
