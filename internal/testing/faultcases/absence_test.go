package faultcases

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/eventtime"
)

func TestDowntimeTimesNoStateOut(t *testing.T) {
	inLab(t, func(l *lab) {
		log, out := &topic{period: time.Minute}, &table{}
		run := func() *process {
			p := l.deploy(time.Minute)
			totals(dstream.FromSource(p.Context, log), dstream.WithStateTimeout(30*time.Minute)).WriteTo(out)
			p.start()
			return p
		}
		line := func(after time.Duration) {
			pass(after)
			log.append("log", dstream.KV("a", 1))
		}
		p := run()
		line(0)
		line(20 * time.Minute)
		pass(2 * time.Minute)
		p.crash()
		line(18 * time.Minute)
		line(20 * time.Minute)
		line(20 * time.Minute)
		pass(2 * time.Minute)
		run()
		pass(25 * time.Minute)
		require.Equal(l, []string{"a=1", "a=2", "a=3", "a=4", "a=5"}, out.rows())

		pass(10 * time.Minute)
		require.Equal(l, []string{"a=-1"}, out.rows()[5:], "a silence that the job has heard still counts")
	})
}

func TestAnUnknownLagErasesNoWatermark(t *testing.T) {
	inLab(t, func(l *lab) {
		log, out := &topic{period: time.Second}, &table{}
		run := func() *process {
			p := l.deploy(time.Second)
			events, _ := eventtime.Assign(dstream.FromSource(p.Context, log), second)
			counts := eventtime.Count(events, key, eventtime.Tumbling(10*time.Second)).Records()
			dstream.Map(counts, func(r eventtime.Result[string, int]) count { return dstream.KV(r.Key, r.Value) }).WriteTo(out)
			p.start()
			return p
		}
		log.append("busy", dstream.KV("early", 5))
		log.append("quiet", dstream.KV("ahead", 100))
		p := run()
		pass(3 * time.Second)
		p.crash()

		log.connect = 3 * time.Second
		run()
		pass(log.connect + time.Second)
		require.Empty(l, out.rows())
		log.append("busy", dstream.KV("later", 20))
		pass(3 * time.Second)
		require.Equal(l, []string{"early=1"}, out.rows(), "both partitions have passed the window's end")
	})
}
