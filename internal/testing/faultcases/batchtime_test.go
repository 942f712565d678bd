package faultcases

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/rdd"
)

func TestRunsThatEndTheirInputDoNotMoveBatchTimeOn(t *testing.T) {
	inLab(t, func(l *lab) {
		var out table
		var want []string
		var times []time.Time
		var leads []time.Duration // of each run's first batch over the clock
		for run := range 4 {
			p := l.deploy(time.Second)
			records, in := dstream.NewPush[count](p.Context)
			dstream.Window(records, time.Hour, time.Hour).WriteTo(&out)
			records.ForeachRDD(func(_ context.Context, _ *rdd.RDD[count], t time.Time) error {
				times = append(times, t)
				if len(leads) == run {
					leads = append(leads, time.Until(t))
				}
				return nil
			})
			p.start()
			l.push(in, dstream.KV("run", run))
			pass(3 * time.Second)
			in.Close()
			require.NoError(l, p.waitFor(10*time.Second))
			want = append(want, fmt.Sprint("run=", run))
			require.Equal(l, want, out.rows(), "the window reports when the input ends")
			pass(time.Minute)
		}
		for i := 1; i < len(times); i++ {
			require.True(l, times[i].After(times[i-1]), "batch %v follows batch %v", times[i], times[i-1])
		}
		require.LessOrEqual(l, max(leads[2], leads[3]), leads[1]+time.Second, "the leads are %v", leads)
	})
}
