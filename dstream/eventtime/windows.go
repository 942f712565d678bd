package eventtime

import (
	"time"

	"github.com/millrace/millrace/internal/operator/event"
)

// Windows says how event time is cut into windows. A window holds its start but not its end. A bad value
// is reported by Start.
type Windows event.Windows

// Tumbling returns windows of the given size that follow each other, counted from the Unix epoch.
func Tumbling(size time.Duration) Windows { return Sliding(size, size) }

// Sliding returns windows of the given size that start at each multiple of slide since the Unix epoch.
// A record is added once, however many windows it is in.
func Sliding(size, slide time.Duration) Windows { return Windows(event.Fixed(size, slide)) }

// Sessions returns, for each key, windows that run from a record until gap after the last one that
// follows within less than gap. A record that comes out of order can join two sessions into one.
func Sessions(gap time.Duration) Windows { return Windows(event.Sessions(gap)) }

// Days returns the days of the calendar in the named zone, such as "Europe/Copenhagen". A day on which the
// clocks change is shorter or longer than 24 hours.
func Days(zone string) Windows { return Windows(event.Calendar(event.Day, zone, 0)) }

// Weeks is [Days] for weeks that start on the given day.
func Weeks(zone string, first time.Weekday) Windows {
	return Windows(event.Calendar(event.Week, zone, first))
}

// Months is [Days] for months.
func Months(zone string) Windows { return Windows(event.Calendar(event.Month, zone, 0)) }

// TumblingCount returns, for each key, windows of so many records in order of event time. A record waits,
// and is stored, until the watermark has passed it. A window runs from its first record to just after its
// last, and the end of the input closes one that is not full.
func TumblingCount(records int) Windows { return SlidingCount(records, records) }

// SlidingCount is [TumblingCount] with a window of the last size records, or of as many as there have been,
// after every slide records. size must be a multiple of slide. A key's last window is held for ever.
func SlidingCount(size, slide int) Windows { return Windows(event.Counted(size, slide)) }

// Offset returns tumbling, sliding or calendar windows that start d later. In a calendar that goes by the
// zone's clocks, so Days(zone).Offset(6*time.Hour) start at 06:00 in summer and in winter.
func (w Windows) Offset(d time.Duration) Windows { return Windows(event.Windows(w).Offset(d)) }
