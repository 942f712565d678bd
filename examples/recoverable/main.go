// Command recoverable keeps running word counts that survive kill -9.
//
//	recoverable -checkpoint DIR -out DIR [-batch 1s] [-workers N] [-state DIR [-state-memory 64MiB]]
//		(-dir IN | -listen ADDR | -socket ADDR)
//
// For the words of each batch it writes "word<TAB>count in this batch<TAB>running total" to a file
// in the output directory. Run the same command again to go on after a stop or a crash. With -state,
// the totals may be more than fit in memory.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/diskstate"
	"github.com/millrace/millrace/examples/internal/dashboard"
	"github.com/millrace/millrace/examples/internal/totals"
)

var (
	checkpoint = flag.String("checkpoint", "", "`directory` for the log and the running totals (required)")
	out        = flag.String("out", "", "`directory` that gets a file for each batch (required)")
	batch      = flag.Duration("batch", time.Second, "batch interval")
	workers    = flag.Int("workers", runtime.GOMAXPROCS(0), "how many tasks run at once; may change between runs")
	state      = flag.String("state", "", "`directory` for the totals that do not fit in memory; may be deleted between runs")
	memory     = flag.String("state-memory", "64MiB", "`size` of the memory for totals, with -state")
	dir        = flag.String("dir", "", "read the files that appear in this `directory`")
	listen     = flag.String("listen", "", "take lines by HTTP POST at this `address`, such as :8080")
	socket     = flag.String("socket", "", "read lines from the TCP server at this `address`")
)

func main() {
	flag.Parse()
	if err := checkFlags(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		flag.Usage()
		os.Exit(2)
	}
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the process at once

	options := []dstream.Option{dstream.WithCheckpoint(*checkpoint), dstream.WithWorkers(*workers)}
	if *state != "" {
		limit, err := humanize.ParseBytes(*memory)
		if err != nil || limit < 1<<20 || limit > math.MaxInt64 {
			return fmt.Errorf("-state-memory %s: use a size of 1MiB or more, such as 64MiB", *memory)
		}
		// While its batch runs, a distinct word takes hundreds of bytes, so the input has to be bounded too.
		options = append(options, diskstate.With(*state, int64(limit)), dstream.WithMemory(max(int64(limit)/32, 2<<20)))
		debug.SetGCPercent(50) // by default the heap grows to twice what is in use
	}
	job := dstream.NewContext(*batch, options...)
	totals.Write(input(job), *out)
	return dashboard.Run(ctx, job)
}

func input(job *dstream.Context) *dstream.DStream[string] {
	switch {
	case *dir != "":
		return dstream.TextFiles(job, *dir)
	case *listen != "":
		return dstream.HTTPText(job, *listen)
	default:
		return dstream.SocketText(job, *socket)
	}
}

func checkFlags() error {
	inputs := 0
	for _, value := range []string{*dir, *listen, *socket} {
		if value != "" {
			inputs++
		}
	}
	limited := false
	flag.Visit(func(f *flag.Flag) { limited = limited || f.Name == "state-memory" })
	switch {
	case limited && *state == "":
		return errors.New("-state-memory needs -state, the directory for the rest")
	case *state != "" && totals.SamePath(*state, *dir):
		return errors.New("-state and -dir must be different directories")
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q", flag.Arg(0))
	case *checkpoint == "" || *out == "":
		return errors.New("give both -checkpoint and -out")
	case inputs != 1:
		return errors.New("give one of -dir, -listen and -socket")
	}
	return totals.CheckDirectories(*dir, *out, *checkpoint)
}
