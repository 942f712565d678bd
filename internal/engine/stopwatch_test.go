package engine

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"

	"github.com/millrace/millrace/internal/testing/seeded"
)

func TestStopwatchSamplesBriefVisitsAndMissesNoLongOne(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		const chunks = 5000
		costs := rapid.SliceOfN(rapid.Int64Range(100, 10_000), 1, 9).Draw(t, "nanoseconds a visit")
		var now time.Duration
		readings := 0
		ops := make([]Op, len(costs)+1)
		last := &ops[len(costs)]
		watch := newStopwatch(last, func() time.Duration { readings++; return now })
		for range chunks {
			for i, cost := range costs {
				watch.enter(&ops[i])
				now += time.Duration(cost)
			}
		}
		watch.enter(last)
		now += time.Second

		tallies := watch.stop()
		assert.Equal(t, time.Second, tallies[0].spent)
		for i, c := range tallies[1:] {
			assert.InEpsilon(t, chunks*costs[i], int64(c.spent), 0.001)
		}
		assert.Less(t, readings, chunks*len(costs)/10)
	})
}
