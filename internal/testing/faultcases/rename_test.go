package faultcases

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
)

func TestNamingASinkRepeatsNoBatch(t *testing.T) {
	inLab(t, func(l *lab) {
		var out, blocker table
		deploy := func(name string) (*process, *dstream.Pusher[count]) {
			p := l.deploy(time.Second)
			records, in := dstream.NewPush[count](p.Context)
			sums := totals(records)
			if output := sums.WriteTo(&out); name != "" {
				output.Named(name)
			}
			sums.WriteTo(&blocker).Named("blocker")
			return p, in
		}
		batch := func(in *dstream.Pusher[count]) {
			l.push(in, dstream.KV("a", 1))
			pass(2 * time.Second)
		}
		p, in := deploy("")
		p.start()
		batch(in)
		blocker.down.Store(true)
		batch(in)
		p.crash()
		blocker.down.Store(false)

		p, _ = deploy("totals")
		err := p.Start()
		require.ErrorIs(l, err, dstream.ErrIncompatible)
		require.ErrorContains(l, err, `"WriteTo"`)

		// Once the old program has finished its batch, the name may change.
		p, _ = deploy("")
		p.start()
		p.Stop()
		require.NoError(l, p.waitFor(10*time.Second))
		p, in = deploy("totals")
		p.start()
		pass(2 * time.Second)
		batch(in)
		require.Equal(l, []string{"a=1", "a=2", "a=3"}, out.rows())
	})
}
