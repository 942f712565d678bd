// Package dashboard gives the example that imports it a -ui flag.
package dashboard

import (
	"context"
	"flag"
	"log"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/monitor"
)

var address = flag.String("ui", "", "`address`, such as localhost:4040, at which to serve the dashboard and /metrics")

// Run is job.Run, with the job's dashboard served meanwhile if -ui was given.
func Run(ctx context.Context, job *dstream.Context) error {
	if *address != "" {
		server, err := monitor.Serve(job, *address)
		if err != nil {
			return err
		}
		defer server.Close()
		log.Print("dashboard at ", server.URL())
	}
	return job.Run(ctx)
}
