package eventtime_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/aggregate"
	"github.com/millrace/millrace/dstream/eventtime"
	"github.com/millrace/millrace/dstream/streamtest"
)

// These are the tasks of Flink's four training exercises and of its fraud walkthrough. Those that have no
// event time there have none here.

// ride is the start or the end of a taxi ride.
type ride struct {
	ID, Minute int
	Ends       bool
	From, To   place
}

type place struct{ Lon, Lat float64 }

type fare struct{ Ride, Driver, Minute, Tip int }

func minute(n int) time.Time { return time.Unix(60*int64(n), 0) }

func (r ride) id() int         { return r.ID }
func (r ride) time() time.Time { return minute(r.Minute) }
func (f fare) ride() int       { return f.Ride }
func (f fare) driver() int     { return f.Driver }
func (f fare) time() time.Time { return minute(f.Minute) }

func TestRideCleansing(t *testing.T) {
	inCity := func(p place) bool { return -74.05 < p.Lon && p.Lon < -73.7 && 40.5 < p.Lat && p.Lat < 41 }
	park, bridge, boston := place{-73.97, 40.78}, place{-74, 40.71}, place{-71.06, 42.36}
	local := ride{ID: 2, From: park, To: bridge}
	for cut, batches := range cuts(ride{ID: 1, From: park, To: boston}, local, ride{ID: 3, From: boston, To: park}, ride{ID: 4}) {
		p := streamtest.New(time.Second)
		out := streamtest.Record(streamtest.Batches(p, batches...).Filter(func(r ride) bool { return inCity(r.From) && inCity(r.To) }))
		finish(t, p, len(batches))
		require.Equal(t, []ride{local}, out.Records(), cut)
	}
}

// Each ride's start is paired with its fare, whichever comes first.
func TestRidesAndFares(t *testing.T) {
	type half struct {
		Ride *ride
		Fare *fare
	}
	type paid = dstream.Joined[ride, fare]
	type keyed = eventtime.Keyed[int, half, paid]
	rideCuts := cuts(ride{ID: 1}, ride{ID: 1, Ends: true}, ride{ID: 2}, ride{ID: 3})
	for cut, fareBatches := range cuts(fare{Ride: 2, Tip: 20}, fare{Ride: 9}, fare{Ride: 1, Tip: 10}) {
		p := streamtest.New(time.Second)
		starts := eventtime.AssignBatchTime(streamtest.Batches(p, rideCuts[cut]...)).Filter(func(r ride) bool { return !r.Ends })
		fares := eventtime.AssignBatchTime(streamtest.Batches(p, fareBatches...))
		meet := func(k *keyed, h half) {
			if h.Ride == nil || h.Fare == nil {
				k.Update(h)
				return
			}
			k.Remove()
			k.Emit(paid{Left: *h.Ride, Right: *h.Fare})
		}
		out := streamtest.Record(eventtime.CoProcess(starts, fares, ride.id, fare.ride,
			func(k *keyed, r ride) {
				held, _ := k.Get()
				meet(k, half{&r, held.Fare})
			},
			func(k *keyed, f fare) {
				held, _ := k.Get()
				meet(k, half{held.Ride, &f})
			}, nil).Records())
		finish(t, p, 4)
		require.ElementsMatch(t, []paid{
			{Left: ride{ID: 1}, Right: fare{Ride: 1, Tip: 10}}, {Left: ride{ID: 2}, Right: fare{Ride: 2, Tip: 20}},
		}, out.Records(), cut)
	}
}

// For each hour, the driver whose tips add up to most.
func TestHourlyTips(t *testing.T) {
	for cut, batches := range cuts(
		fare{Driver: 1, Minute: 0, Tip: 4}, fare{Driver: 2, Minute: 20, Tip: 6}, fare{Driver: 1, Minute: 59, Tip: 3},
		fare{Driver: 1, Minute: 60, Tip: 2}, fare{Driver: 2, Minute: 90, Tip: 5}, fare{Driver: 3, Minute: 200, Tip: 1},
	) {
		p := streamtest.New(time.Second)
		fares, _ := eventtime.Assign(streamtest.Batches(p, batches...), fare.time, eventtime.WithLateRecords())
		hours := eventtime.Tumbling(time.Hour)
		tips := eventtime.Summarize(fares, fare.driver, hours, func(sum *aggregate.Sum[int], f fare) { sum.Add(f.Tip) })
		best := eventtime.Summarize(tips, eventtime.All, hours, func(top *aggregate.Top[int, int], r eventtime.Result[int, aggregate.Sum[int]]) {
			top.Add(1, r.Key, r.Value.Value)
		})
		out := streamtest.Record(eventtime.Map(best, func(r eventtime.Result[string, aggregate.Top[int, int]]) string {
			return fmt.Sprint(r.End.Hour(), r.Value.Best)
		}).Records())
		finish(t, p, len(batches))
		require.Equal(t, []string{"1 [{1 7}]", "2 [{2 5}]", "4 [{3 1}]"}, out.Records(), cut)
	}
}

// A ride is reported if it has not ended two hours after its start. Its end may arrive first.
func TestLongRides(t *testing.T) {
	type keyed = eventtime.Keyed[int, struct{}, int]
	for cut, batches := range cuts(
		ride{ID: 1, Minute: 0}, ride{ID: 2, Minute: 0}, ride{ID: 3, Minute: 0}, ride{ID: 4, Minute: 1}, // 4 never ends
		ride{ID: 5, Minute: 6, Ends: true}, ride{ID: 5, Minute: 5}, ride{ID: 6, Minute: 30, Ends: true}, // 6 has no start
		ride{ID: 1, Minute: 121, Ends: true}, ride{ID: 2, Minute: 120, Ends: true}, ride{ID: 3, Minute: 400, Ends: true},
	) {
		p := streamtest.New(time.Second)
		rides, _ := eventtime.Assign(streamtest.Batches(p, batches...), ride.time, eventtime.WithLateness(time.Minute), eventtime.WithLateRecords())
		out := streamtest.Record(eventtime.Process(rides, ride.id, func(k *keyed, r ride) {
			if r.Ends {
				k.CancelTimer("long")
			} else {
				k.SetEventTimer("long", k.Time().Add(2*time.Hour))
			}
		}, func(k *keyed, _ eventtime.Timer) { k.Emit(k.Key()) }, eventtime.WithTimeOrder()).Records())
		finish(t, p, len(batches))
		require.ElementsMatch(t, []int{1, 3, 4}, out.Records(), cut)
	}
}

// An account is reported if a payment under 1 is followed at once, and within a minute, by one over 500.
func TestFraud(t *testing.T) {
	type payment struct {
		Account int
		Amount  float64
	}
	type keyed = eventtime.Keyed[int, struct{}, int]
	for cut, batches := range cuts(
		payment{1, 0.5}, payment{2, 0.5}, payment{1, 600}, payment{2, 40}, payment{2, 600}, payment{3, 600}, payment{4, 0.5}, payment{5, 0.5},
	) {
		p := streamtest.New(time.Second)
		later := make([][]payment, 80)
		later[30], later[70] = []payment{{4, 600}}, []payment{{5, 600}}
		payments := eventtime.AssignBatchTime(streamtest.Batches(p, append(batches, later...)...))
		out := streamtest.Record(eventtime.Process(payments, func(pay payment) int { return pay.Account }, func(k *keyed, pay payment) {
			_, afterSmall := k.Get()
			if afterSmall && pay.Amount > 500 {
				k.Emit(pay.Account)
			}
			k.Remove()
			k.CancelTimer("forget")
			if pay.Amount < 1 {
				k.Update(struct{}{})
				k.SetBatchTimer("forget", k.BatchTime().Add(time.Minute))
			}
		}, func(k *keyed, _ eventtime.Timer) { k.Remove() }).Records())
		finish(t, p, len(batches)+len(later))
		require.Equal(t, []int{1, 4}, out.Records(), cut)
	}
}
