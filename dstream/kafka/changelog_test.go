package kafka_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/kafka"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/dstream/table"
)

func TestADeleteReachesTheTopicAsATombstone(t *testing.T) {
	type change = dstream.Change[string, []byte]
	c := fake(t)
	topic := c.Topic(1)
	p := streamtest.New(time.Second, dstream.WithWorkers(1))
	rows := table.From(streamtest.Batches(p, []change{{Key: "a", Value: []byte("1")}}, []change{{Key: "a"}}, []change{{Key: "a", Op: dstream.Delete}}))
	kafka.Changelog(rows.Changes(), func(key string, row []byte) (kafka.Record, error) {
		return kafka.Record{Key: []byte(key), Value: row}, nil
	}).WriteTo(kafka.Sink(to(c, topic)))
	require.NoError(t, p.Run(3))

	r := newJob(t).read(from(c, topic))
	r.await(3)
	var values [][]byte
	for _, record := range r.Records() {
		values = append(values, record.Value)
	}
	assert.Equal(t, [][]byte{[]byte("1"), {}, nil}, values)
}
