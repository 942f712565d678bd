package eventtime_test

import (
	"fmt"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream/eventtime"
	"github.com/millrace/millrace/dstream/streamtest"
)

// quarters counts a record for each quarter of an hour in so many days.
func quarters(t *testing.T, from time.Time, days int, windows eventtime.Windows) (all []time.Time, results []counted) {
	for at := from; at.Before(from.AddDate(0, 0, days)); at = at.Add(15 * time.Minute) {
		all = append(all, at)
	}
	p := streamtest.New(time.Second)
	timed, _ := eventtime.Assign(streamtest.Batches(p, all), func(at time.Time) time.Time { return at })
	out := streamtest.Record(eventtime.Count(timed, eventtime.All, windows).Records())
	finish(t, p, 1)
	return all, out.Records()
}

func TestDayOnWhichClocksGoForwardHas23Hours(t *testing.T) {
	zone, err := time.LoadLocation("Europe/Copenhagen")
	require.NoError(t, err)
	_, days := quarters(t, time.Date(2026, 3, 28, 0, 0, 0, 0, zone), 3, eventtime.Days("Europe/Copenhagen"))
	var got []string
	for _, day := range days {
		got = append(got, fmt.Sprint(day.Start.In(zone).Format("Jan 2 15:04 "), day.Value/4))
	}
	require.Equal(t, []string{"Mar 28 00:00 24", "Mar 29 00:00 23", "Mar 30 00:00 24"}, got)
}

func TestCalendarWindowsFollowTheDatesThatClocksShow(t *testing.T) {
	for name, from := range map[string]string{
		"America/Sao_Paulo":   "2017-10-01", // midnight is skipped
		"America/Havana":      "2024-10-20", // midnight comes twice
		"Asia/Beirut":         "2024-10-20", // the day's last hour comes twice
		"Pacific/Apia":        "2011-12-20", // a whole day is skipped
		"Australia/Lord_Howe": "2040-12-20", // past the zone's table, in a leap year
		"Asia/Kathmandu":      "1969-12-20",
	} {
		zone, err := time.LoadLocation(name)
		require.NoError(t, err)
		first, err := time.Parse(time.DateOnly, from)
		require.NoError(t, err)
		for windows, label := range map[eventtime.Windows]func(time.Time) string{
			eventtime.Days(name):               func(at time.Time) string { return at.Format(time.DateOnly) },
			eventtime.Months(name):             func(at time.Time) string { return at.Format("2006-01") },
			eventtime.Weeks(name, time.Monday): func(at time.Time) string { return fmt.Sprint(at.ISOWeek()) },
			eventtime.Days(name).Offset(6 * time.Hour): func(at time.Time) string {
				return time.Date(at.Year(), at.Month(), at.Day(), at.Hour()-6, 0, 0, 0, time.UTC).Format(time.DateOnly)
			},
		} {
			all, results := quarters(t, first, 25, windows)
			want := map[string]int{}
			for _, at := range all {
				want[label(at.In(zone))]++
			}
			require.Len(t, results, len(want), name)
			for _, r := range results {
				own := label(r.Start.In(zone))
				require.Equal(t, want[own], r.Value, "%s in %s", own, name)
				require.NotEqual(t, own, label(r.Start.Add(-1).In(zone)), name)
				require.NotEqual(t, own, label(r.End.In(zone)), name)
			}
		}
	}
}
