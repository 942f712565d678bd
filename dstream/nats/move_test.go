package nats_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/nats"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/internal/amend"
	"github.com/millrace/millrace/internal/journal"
	"github.com/millrace/millrace/internal/testing/memstore"
	"github.com/millrace/millrace/messages"
)

func TestSourceIsMovedToASequenceOrATime(t *testing.T) {
	b, store := newBroker(t), &memstore.Store{}
	b.send("in.a", "1", "2", "3")
	p := streamtest.New(time.Second, dstream.WithStorage(store))
	readUntil := func(last string) []string {
		p = p.Redeploy()
		texts := streamtest.Record(dstream.Map(nats.Source(p.Context(), b.from()), func(m nats.Message) string { return string(m.Data) }))
		require.Eventually(t, func() bool {
			return assert.NoError(t, p.Advance(1)) && slices.Contains(slices.Concat(texts.Batches()...), last)
		}, time.Minute, time.Millisecond)
		require.NoError(t, p.Close())
		return slices.Concat(texts.Batches()...)
	}
	move := func(move journal.Move) {
		_, err := amend.Repair(t.Context(), store, func(time.Duration) {}, func(e *amend.Editor) error { return e.RequestMove(t.Context(), "NATS", &move) })
		require.NoError(t, err)
	}
	readUntil("3")
	move(journal.Move{Offsets: map[string]int64{"IN": 2}})
	assert.Equal(t, []string{"2", "3"}, readUntil("3"))

	b.send("in.a", "4")
	later := time.Now().Add(2 * time.Millisecond)
	require.Eventually(t, func() bool { return time.Now().After(later) }, time.Minute, time.Millisecond)
	b.send("in.a", "5")
	move(journal.Move{All: true, Time: messages.Time(later.UnixMilli())})
	assert.Equal(t, []string{"5"}, readUntil("5"))
}
