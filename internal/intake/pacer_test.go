package intake

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// quotaAfter returns the quota that follows from ten laps that all go alike.
func quotaAfter(lap Lap) int64 {
	p := NewPacer(NewBudget(1<<30), time.Second, true)
	for range 10 {
		p.Begin()
		p.End(lap)
	}
	return p.controller.Quota()
}

func TestWhichLapEarnsTheSmallerQuota(t *testing.T) {
	const size = 8 << 20
	for name, c := range map[string]struct{ smaller, larger Lap }{
		"the slower":                     {Lap{Bytes: size, Took: 4 * time.Second}, Lap{Bytes: size, Took: 2 * time.Second}},
		"the one with less input":        {Lap{Bytes: size / 2, Took: 2 * time.Second}, Lap{Bytes: size, Took: 2 * time.Second}},
		"the one that waited for nobody": {Lap{Bytes: size, Took: 4 * time.Second}, Lap{Bytes: size, Took: 4 * time.Second, Waited: 3 * time.Second}},
	} {
		require.Less(t, quotaAfter(c.smaller), quotaAfter(c.larger), name)
	}
}

func TestWithoutRateControlNoLapOverloads(t *testing.T) {
	for _, control := range []bool{true, false} {
		budget := NewBudget(1 << 30)
		p := NewPacer(budget, time.Second, control)
		for range 10 {
			p.End(Lap{Bytes: 8 << 20, Took: 10 * time.Second, Delay: 10 * time.Second})
		}
		require.Equal(t, control, budget.Overloaded.Load())
	}
}

func TestReachGoesBeyondTheBudgetOnlyWhileTheHeapIsSmall(t *testing.T) {
	const limit = 1 << 20
	p := NewPacer(NewBudget(limit), time.Second, true)
	for i, step := range []struct{ bytes, heap, want int64 }{
		{limit / 4, 0, limit}, // it was not used
		{limit, limit / 2, 2 * limit},
		{2 * limit, limit * 3 / 4, 2 * limit},
		{2 * limit, 0, 4 * limit},
		{4 * limit, 0, 8 * limit},
		{8 * limit, 0, 8 * limit},
		{8 * limit, 2 * limit, 4 * limit},
		{4 * limit, 2 * limit, 2 * limit},
		{2 * limit, 2 * limit, limit},
		{limit, 2 * limit, limit},
	} {
		p.End(Lap{Bytes: step.bytes, Heap: step.heap, Took: time.Millisecond})
		require.Equal(t, step.want, p.reach, "step %d", i)
	}
}
