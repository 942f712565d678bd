package eventtime_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream/eventtime"
	"github.com/millrace/millrace/dstream/streamtest"
)

// texts records windows as user[start,end)=value, in seconds, with a question mark if they are not closed.
func texts[V any](results *eventtime.Stream[eventtime.Result[string, V]]) *streamtest.Recording[string] {
	return streamtest.Record(eventtime.Map(results, func(r eventtime.Result[string, V]) string {
		text := fmt.Sprintf("%s[%d,%d)=%v", r.Key, r.Start.Unix(), r.End.Unix(), r.Value)
		if !r.Closed {
			text += "?"
		}
		return text
	}).Records())
}

func ann(seconds ...int64) (clicks []click) {
	for _, second := range seconds {
		clicks = append(clicks, click{"ann", second})
	}
	return clicks
}

func TestOpenWindowTakesARecordBehindTheWatermark(t *testing.T) {
	for _, batches := range [][][]click{{ann(3, 47, 12, 7)}, {ann(3, 47), ann(12, 7)}} {
		p := streamtest.New(time.Second)
		clicks, _ := eventtime.Assign(streamtest.Batches(p, batches...), click.time, eventtime.WithLateness(10*time.Second), eventtime.WithLateRecords())
		out := texts(eventtime.Count(clicks, click.user, eventtime.Tumbling(time.Minute)))
		finish(t, p, len(batches))
		require.Equal(t, []string{"ann[0,60)=4"}, out.Records())
		require.Zero(t, p.Context().Stats().Late)
	}
}
