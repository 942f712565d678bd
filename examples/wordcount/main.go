// Command wordcount counts the words that arrive on a TCP connection, batch by batch.
//
//	wordcount [flags] [HOST PORT]
//
// With no address it sends itself a short text, and ends after a few batches.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/monitor"
	"github.com/millrace/millrace/rdd"
)

var (
	batch      = flag.Duration("batch", time.Second, "batch interval")
	top        = flag.Int("top", 10, "how many words to print per batch, most frequent first; 0 prints all, unsorted")
	batches    = flag.Int("batches", 0, "stop after this many batches; 0 runs until interrupted")
	checkpoint = flag.String("checkpoint", "", "`directory` in which to log input, so that a restart loses none")
	memory     = flag.String("memory", "256MiB", "`size` of the budget for input that waits for its batch")
	ui         = flag.String("ui", "", "`address`, such as localhost:4040, at which to serve the dashboard and /metrics")
)

type count = dstream.Pair[string, int]

func wordCount(job *dstream.Context, address string) {
	lines := dstream.SocketText(job, address)
	words := dstream.FlatMapAppend(lines, dstream.AppendFields)
	pairs := dstream.Map(words, func(word string) count { return dstream.KV(word, 1) })
	counts := dstream.ReduceByKey(pairs, func(a, b int) int { return a + b })
	if *top > 0 {
		counts = dstream.Transform(counts, func(r *rdd.RDD[count], _ time.Time) *rdd.RDD[count] {
			return rdd.SortBy(r, func(c count) int { return c.Value }, rdd.Descending)
		})
	}
	counts.Print(*top)
}

func main() {
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the process at once

	budget, err := humanize.ParseBytes(*memory)
	if err != nil {
		return fmt.Errorf("-memory %s: use a size such as 64MiB", *memory)
	}
	address := net.JoinHostPort(flag.Arg(0), flag.Arg(1))
	switch {
	case flag.NArg() == 0:
		address, err = serveSample(ctx)
		if err != nil {
			return err
		}
	case flag.NArg() != 2:
		return errors.New("give HOST and PORT after the flags, or neither")
	}
	options := []dstream.Option{dstream.WithMemory(int64(budget)), dstream.WithBatchLimit(*batches)}
	if *checkpoint != "" {
		options = append(options, dstream.WithCheckpoint(*checkpoint))
	}
	job := dstream.NewContext(*batch, options...)
	wordCount(job, address)
	if *ui != "" {
		server, err := monitor.Serve(job, *ui)
		if err != nil {
			return err
		}
		defer server.Close()
		log.Print("dashboard at ", server.URL())
	}
	return job.Run(ctx)
}

// serveSample listens on loopback and sends a verse per batch to whoever connects.
func serveSample(ctx context.Context) (address string, err error) {
	verses := []string{
		"the water runs to the mill\nand the mill turns the stone\n",
		"the stone grinds the grain\nand the grain makes the bread\n",
		"the miller eats the bread\nand the water runs on and on\n",
	}
	if *batches == 0 {
		*batches = len(verses)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	go func() {
		defer listener.Close()
		conn, err := listener.Accept()
		for i := 0; err == nil && ctx.Err() == nil; i++ {
			_, err = fmt.Fprint(conn, verses[i%len(verses)])
			time.Sleep(*batch)
		}
	}()
	return listener.Addr().String(), nil
}
