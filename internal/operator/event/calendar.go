package event

import (
	"errors"
	"fmt"
	"time"
)

// Period is the length of a window in a calendar.
type Period string

// The periods.
const (
	Day   Period = "days"
	Week  Period = "weeks"
	Month Period = "months"
)

// calendar cuts time by the dates of a zone.
type calendar struct {
	period Period
	first  time.Weekday // of a week
	zone   *time.Location
	fault  error
}

// Calendar returns windows of one period each, in the zone with the given name.
func Calendar(period Period, zone string, first time.Weekday) Windows {
	c := &calendar{period: period, first: first}
	loaded, err := time.LoadLocation(zone)
	switch {
	case zone == "" || zone == "Local":
		c.fault = errors.New(`the windows need a zone that is the same on every machine; name one, such as "Europe/Copenhagen" or "UTC"`)
	case err != nil:
		c.fault = fmt.Errorf(`%w; use a name such as "Europe/Copenhagen", and import _ "time/tzdata" if the machine has no zone files`, err)
	case first < time.Sunday || first > time.Saturday:
		c.fault = fmt.Errorf("weeks cannot start on day %d; use one from time.Sunday to time.Saturday", first)
	}
	c.zone = loaded
	return Windows{calendar: c}
}

func (c *calendar) String() string {
	if c.period == Week {
		return fmt.Sprintf("weeks from %v in %v", c.first, c.zone)
	}
	return fmt.Sprintf("%s in %v", c.period, c.zone)
}

// around returns the window that holds a time. Windows start when the zone's clocks show offset past midnight.
func (c *calendar) around(at, offset int64) (start, end int64) {
	local := instant(at).In(c.zone)
	year, month, day := instant(at + ahead(local) - offset).Date()
	date, months, days := time.Date(year, month, day, 0, 0, 0, 0, time.UTC), 0, 1
	switch c.period {
	case Week:
		date, days = date.AddDate(0, 0, -int(date.Weekday()-c.first+7)%7), 7
	case Month:
		date, months, days = date.AddDate(0, 0, 1-day), 1, 0
	}
	// Clocks that were put back may show a date again after the next one has begun.
	end = c.firstShown(date.UnixNano() + offset)
	for start = end; end <= at; {
		date = date.AddDate(0, months, days)
		start, end = end, c.firstShown(date.UnixNano()+offset)
	}
	return start, end
}

// firstShown returns the first time at which the zone's clocks show wall or later. They may skip that
// reading, or show it twice. wall is the Unix time at which clocks in UTC show it.
func (c *calendar) firstShown(wall int64) int64 {
	for t := instant(wall).Add(-24 * time.Hour).In(c.zone); ; {
		at := max(wall-ahead(t), t.UnixNano())
		_, change := t.ZoneBounds()
		if !change.IsZero() && !change.After(t) { // as package time has it on the last day of a leap year, past the zone's table
			change = t.Add(time.Hour)
		}
		if change.IsZero() || instant(at).Before(change) {
			return at
		}
		t = change
	}
}

// ahead returns how far the clocks of t's zone are then ahead of UTC.
func ahead(t time.Time) int64 {
	_, seconds := t.Zone()
	return int64(seconds) * int64(time.Second)
}
