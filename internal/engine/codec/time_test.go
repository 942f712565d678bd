package codec

import (
	"encoding/hex"
	"os"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/require"
)

func zone(t *testing.T, name string) *time.Location {
	loc, err := time.LoadLocation(name)
	require.NoError(t, err)
	return loc
}

// setLocal changes the machine's zone for the rest of the test.
func setLocal(t *testing.T, name string) {
	old := time.Local
	t.Cleanup(func() { time.Local = old })
	time.Local = zone(t, name)
}

// homemade returns a zone that no database has under that name: an hour ahead of UTC, and two in summer.
func homemade(t *testing.T, name string) *time.Location {
	block := "TZif2" + strings.Repeat("\x00", 31) + "\x00\x00\x00\x01\x00\x00\x00\x04" + "\x00\x00\x0e\x10\x00\x00" + "WIN\x00"
	loc, err := time.LoadLocationFromTZData(name, []byte(block+block+"\nWIN-1SUM,M3.5.0,M10.5.0/3\n"))
	require.NoError(t, err)
	return loc
}

// requireSameZone fails unless the times are the same, and stay so under calendar arithmetic.
func requireSameZone(t *testing.T, want, got time.Time) {
	require.True(t, want.Equal(got), "%v became %v", want, got)
	require.Equal(t, want.Location().String(), got.Location().String())
	require.Equal(t, want.Location() == time.Local, got.Location() == time.Local)
	require.Equal(t, want.Location() == time.UTC, got.Location() == time.UTC)
	for months := -24; months <= 24; months++ {
		want, got := want.AddDate(0, months, 0), got.AddDate(0, months, 0)
		require.Equal(t, want.String(), got.String())
		require.Equal(t, want.IsDST(), got.IsDST())
	}
}

func TestAMonthAfterOctoberFirstInBerlinIsNovemberFirst(t *testing.T) {
	berlin := zone(t, "Europe/Berlin")
	next := through(t, time.Date(2026, 10, 1, 0, 0, 0, 0, berlin)).AddDate(0, 1, 0)
	require.Equal(t, "2026-11-01 00:00", next.In(berlin).Format("2006-01-02 15:04"))
}

func TestTimesKeepTheirZone(t *testing.T) {
	setLocal(t, "America/New_York")
	for _, loc := range []*time.Location{
		time.UTC, time.Local, zone(t, "America/New_York"), zone(t, "Europe/Berlin"), zone(t, "Europe/London"),
		zone(t, "Australia/Lord_Howe"), zone(t, "Asia/Kolkata"), zone(t, "Etc/GMT+5"), zone(t, "Etc/UTC"), zone(t, "CET"),
		time.FixedZone("", 0), time.FixedZone("", -4*3600), time.FixedZone("odd\xff", -17762), time.FixedZone("CET", 3600),
		time.FixedZone("UTC", 0), time.FixedZone("Local", 60), time.FixedZone("Europe/Berlin", 7200),
		homemade(t, "Nowhere/Mill"), homemade(t, "Asia/Tokyo"), homemade(t, ""), homemade(t, "Local"),
	} {
		for _, year := range []int{-5, 1890, 1975, 2026, 2090, 12000} {
			if year < 1970 && strings.Contains("WIN SUM", time.Date(year, 1, 1, 0, 0, 0, 0, loc).Format("MST")) {
				continue // package time misreads a homemade zone's yearly rule before the Unix epoch
			}
			for _, month := range []time.Month{time.January, time.October} {
				in := time.Date(year, month, 1, 0, 0, 0, 123456789, loc)
				requireSameZone(t, in, through(t, in))
				requireSameZone(t, in, through(t, through(t, in)))
			}
		}
	}
}

func TestNestedTimesKeepTheirZone(t *testing.T) {
	type nested struct {
		time.Time
		Maybe *time.Time
		ByKey map[string][][1]time.Time
	}
	in := time.Date(2026, 10, 1, 0, 0, 0, 0, zone(t, "Europe/Berlin"))
	out := through(t, nested{in, &in, map[string][][1]time.Time{"a": {{in}}}})
	for _, got := range []time.Time{out.Time, *out.Maybe, out.ByKey["a"][0][0]} {
		requireSameZone(t, in, got)
	}
}

func TestALocalTimeKeepsItsOffsetOnAMachineInAnotherZone(t *testing.T) {
	setLocal(t, "Europe/Berlin")
	data := encode(t, time.Date(2026, 10, 1, 0, 0, 0, 0, time.Local))
	setLocal(t, "Asia/Tokyo")
	var got time.Time
	require.NoError(t, must[time.Time](t).Decode(data, &got))
	require.Equal(t, "2026-10-01T00:00:00+02:00", got.Format(time.RFC3339))
}

func TestAZoneThatThisMachineLacksIsAnError(t *testing.T) {
	data := encode(t, time.Date(2026, 10, 1, 0, 0, 0, 0, zone(t, "Europe/Berlin")))
	err := must[time.Time](t).Decode([]byte(strings.Replace(string(data), "Berlin", "Barlin", 1)), new(time.Time))
	require.ErrorContains(t, err, `"Europe/Barlin"`)
	require.ErrorContains(t, err, "time/tzdata")
}

func TestACutTimeIsAnError(t *testing.T) {
	for _, loc := range []*time.Location{time.Local, zone(t, "Europe/Berlin"), time.FixedZone("x", 1), homemade(t, "Nowhere/Mill")} {
		data := encode(t, time.Date(2026, 10, 1, 0, 0, 0, 0, loc))
		for n := range data {
			require.Error(t, must[time.Time](t).Decode(data[:n], new(time.Time)), "%v cut at %d", loc, n)
		}
	}
}

// A fixture's lines hold a stored time in hex, its zone's name, and that time half a year later.
func TestStoredTimesStayReadable(t *testing.T) {
	setLocal(t, "America/New_York")
	require.Equal(t, "time.Time", must[time.Time](t).Schema())
	for _, path := range []string{"testdata/v1/times.tsv", "testdata/v2/times.tsv"} {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		require.NotEmpty(t, text)
		for line := range strings.Lines(string(text)) {
			fields := strings.Split(strings.TrimRight(line, "\r\n"), "\t")
			data, err := hex.DecodeString(fields[0])
			require.NoError(t, err)
			var got time.Time
			require.NoError(t, must[time.Time](t).Decode(data, &got))
			require.Equal(t, fields[1:], []string{got.Location().String(), got.AddDate(0, 6, 0).String()})
		}
	}
}
