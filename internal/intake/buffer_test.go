package intake

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestEachSourceGetsSomethingIntoEachBatch(t *testing.T) {
	budget := NewBudget(1 << 30)
	pacer := NewPacer(budget, time.Second, true)
	budget.Overloaded.Store(true)
	source := func() *Buffer { return NewBuffer(BufferConfig{Context: t.Context(), Budget: budget, Format: Text()}) }
	greedy, modest := source(), source()
	for range 2 {
		require.NoError(t, greedy.Add(t.Context(), Load{Bytes: 2 * firstRate}, Refuse))
		require.ErrorIs(t, greedy.Add(t.Context(), Load{Bytes: 1}, Refuse), ErrFull)
		require.NoError(t, modest.Add(t.Context(), Load{Bytes: 1}, Refuse))
		require.ErrorIs(t, modest.Add(t.Context(), Load{Bytes: 1}, Refuse), ErrFull)
		pacer.Begin()
	}
}
