package diskstate

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/internal/amend"
	"github.com/millrace/millrace/internal/testing/memstore"
)

func TestTheDirectoryHidesNeitherARepairNorARestore(t *testing.T) {
	ctx, dir, store, saved, restored := t.Context(), t.TempDir(), &memstore.Store{}, &memstore.Store{}, &memstore.Store{}
	c := newCounter(t, 2000, With(dir, minMemory), dstream.WithStorage(store))
	require.NoError(t, c.countAll())
	_, err := c.Context().Savepoint(ctx, saved)
	require.NoError(t, errors.Join(err, c.countAll(), c.Crash()))

	_, err = amend.Repair(ctx, store, func(time.Duration) {}, func(e *amend.Editor) error {
		state, err := e.State("counts")
		if err != nil {
			return err
		}
		return errors.Join(state.Put(ctx, "", "7", `{"State":{"Count":502}}`), state.Remove(ctx, "8"))
	})
	require.NoError(t, errors.Join(err, c.countAll(), c.Crash()))
	assert.Equal(t, []int{keys, 2 * keys, 3*keys + 500 - 2}, c.sums.Records())
	assert.True(t, c.resumed())

	require.NoError(t, dstream.Restore(ctx, saved, restored))
	c = newCounter(t, 2000, With(dir, minMemory), dstream.WithStorage(restored))
	require.NoError(t, errors.Join(c.Jump(time.Second), c.countAll()))
	assert.Equal(t, []int{2 * keys}, c.sums.Records())
}
