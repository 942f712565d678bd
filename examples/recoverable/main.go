// Command recoverable keeps running word counts that survive kill -9.
//
//	recoverable -checkpoint DIR -out DIR [-batch 1s] [-workers N] (-dir IN | -listen ADDR | -socket ADDR)
//
// For the words of each batch it writes "word<TAB>count in this batch<TAB>running total" to a file
// in the output directory. Run the same command again to go on after a stop or a crash.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/examples/internal/dashboard"
	"github.com/millrace/millrace/examples/internal/totals"
)

var (
	checkpoint = flag.String("checkpoint", "", "`directory` for the log and the running totals (required)")
	out        = flag.String("out", "", "`directory` that gets a file for each batch (required)")
	batch      = flag.Duration("batch", time.Second, "batch interval")
	workers    = flag.Int("workers", runtime.GOMAXPROCS(0), "how many tasks run at once; may change between runs")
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

	job := dstream.NewContext(*batch, dstream.WithCheckpoint(*checkpoint), dstream.WithWorkers(*workers))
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
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q", flag.Arg(0))
	case *checkpoint == "" || *out == "":
		return errors.New("give both -checkpoint and -out")
	case inputs != 1:
		return errors.New("give one of -dir, -listen and -socket")
	}
	return totals.CheckDirectories(*dir, *out, *checkpoint)
}
