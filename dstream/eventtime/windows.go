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

// Offset returns tumbling or sliding windows that start d later. Days at UTC+8 are
// Tumbling(24*time.Hour).Offset(-8*time.Hour).
func (w Windows) Offset(d time.Duration) Windows { return Windows(event.Windows(w).Offset(d)) }
