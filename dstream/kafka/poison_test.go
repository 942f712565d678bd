package kafka_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/kafka"
	"github.com/millrace/millrace/dstream/streamtest"
)

func TestOnlyRecordsThatTheBrokerRefusesAreSkipped(t *testing.T) {
	t.Parallel()
	c, j := fake(t), newJob(t)
	topic, compressible := c.Topic(1, "max.message.bytes", "20000"), strings.Repeat("z", 50_000)
	records, input := dstream.NewPush[kafka.Record](j.Context())
	records.WriteTo(kafka.Sink(to(c, topic))).OnError(dstream.Skip)
	require.NoError(t, writing{j, input}.batch("a", noise(1, 50_000)[0], compressible, strings.Repeat("z", 2<<20), "b"))
	assert.True(t, slices.Equal([]string{"a", compressible, "b"}, written(c, topic)))
	assert.EqualValues(t, 2, j.Context().Stats().Rejected)
}

func TestPanicNamesThePartitionAndOffset(t *testing.T) {
	t.Parallel()
	c, j := fake(t), newJob(t)
	topic := c.Topic(2)
	c.Produce(topic, 1, "a", "b", "poison", "c")
	values := dstream.Map(kafka.Source(j.Context(), from(c, topic)), func(r kafka.Record) string { return string(r.Value) })
	streamtest.Record(values.Filter(func(value string) bool { return value[:1] != "p" || value[9] == 0 }))
	assert.ErrorContains(t, j.failure(), "at offset 2 of partition "+topic+`-1, the record "poison"`)
}
