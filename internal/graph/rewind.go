package graph

import (
	"fmt"
	"time"
)

// Stamp returns a batch's time as messages show it.
func Stamp(t Time) string { return time.UnixMilli(int64(t)).UTC().Format("2006-01-02T15:04:05.000Z") }

// MayRewind is for a restored job whose sink has gone on to batch reached since the savepoint. It returns
// an error unless the restore has allowed the job to write those batches' input again.
func (p *Plan) MayRewind(sink *Context, reached Time) error {
	if p.Manifest.Rewinds {
		sink.Logger.Warn("rewinding a sink, which gets the input of some batches again",
			"operator", sink.Op.Name, "after", Stamp(p.Manifest.Time), "until", Stamp(reached))
		return nil
	}
	return fmt.Errorf("the sink has gone further than the savepoint, so the input of its batches after %s, up to %s, would come again; "+
		"give this output an empty destination, or allow that by restoring once more with `millrace restore -rewind-sinks`",
		Stamp(p.Manifest.Time), Stamp(reached))
}
