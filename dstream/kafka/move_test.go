package kafka_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/internal/amend"
	"github.com/millrace/millrace/internal/journal"
	"github.com/millrace/millrace/internal/testing/kafkatest"
	"github.com/millrace/millrace/messages"
)

func TestSourceIsMovedToATimeOrAnOffset(t *testing.T) {
	t.Parallel()
	c := fake(t)
	topic, began := c.Topic(2), time.Now().Add(-time.Minute).Truncate(time.Second)
	for partition, values := range [][]string{{"a0", "a1", "a2"}, {"b0", "b1", "b2"}} {
		records := kafkatest.Records(topic, int32(partition), values...)
		for i, r := range records {
			r.Timestamp = began.Add(time.Duration(i) * time.Second)
		}
		c.Send(records...)
	}
	r := newJob(t).read(from(c, topic))
	r.await(6)
	moved := func(move journal.Move, records int) []string {
		require.NoError(t, r.Close())
		_, err := amend.Repair(t.Context(), dstream.Dir(r.checkpoint), func(time.Duration) {}, func(e *amend.Editor) error { return e.RequestMove(t.Context(), "Kafka", &move) })
		require.NoError(t, err)
		r = r.again()
		return r.await(records)
	}
	assert.ElementsMatch(t, []string{"a2", "b2"}, moved(journal.Move{All: true, Time: messages.Time(began.UnixMilli() + 1500)}, 2))
	assert.Equal(t, []string{"b1", "b2"}, moved(journal.Move{Offsets: map[string]int64{topic + "-1": 1}}, 2))
	assert.Len(t, moved(journal.Move{All: true}, 6), 6)
}
