package memnet

import (
	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/internal/driver"
)

// Abort ends a job with err, at once and with nothing flushed. It does not wait. To make that a
// crash, first cut the job off from its store, its sinks and its [Node].
func Abort(job *dstream.Context, err error) { (*driver.Job)(job).Abort(err) }
