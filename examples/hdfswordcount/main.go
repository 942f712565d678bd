// Command hdfswordcount counts the words of the files that appear in a directory, batch by batch.
//
//	hdfswordcount [flags] DIR | s3://BUCKET/PREFIX | hdfs://NAMENODE:PORT/PATH
//
// It also reads the files that are there already, and those in subdirectories. They may be compressed.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/lake"
	_ "github.com/millrace/millrace/dstream/lake/zstd" // so that the input may be compressed with it
	"github.com/millrace/millrace/examples/internal/dashboard"
	"github.com/millrace/millrace/examples/internal/places"
	"github.com/millrace/millrace/rdd"
)

var (
	batch      = flag.Duration("batch", 2*time.Second, "batch interval")
	top        = flag.Int("top", 10, "how many words to print per batch, most frequent first; 0 prints all")
	once       = flag.Bool("once", false, "end when the files that are there have been read")
	checkpoint = flag.String("checkpoint", "", "`directory` or URL that remembers which files have been read")
)

type count = dstream.Pair[string, int]

func wordCount(job *dstream.Context, place lake.Place) {
	lines, _ := lake.Read(job, lake.Input[string]{Place: place, Format: lake.Lines(), OnError: dstream.Skip, Poll: *batch / 2, Once: *once})
	words := dstream.FlatMapAppend(lines, dstream.AppendFields)
	pairs := dstream.Map(words, func(word string) count { return dstream.KV(word, 1) })
	counts := dstream.ReduceByKey(pairs, func(a, b int) int { return a + b })
	dstream.Transform(counts, func(r *rdd.RDD[count], _ time.Time) *rdd.RDD[count] {
		return rdd.SortBy(r, func(c count) int { return c.Value }, rdd.Descending)
	}).Print(*top)
}

func main() {
	flag.Parse()
	if flag.NArg() != 1 {
		fmt.Fprintln(os.Stderr, "give one directory or URL after the flags")
		flag.Usage()
		os.Exit(2)
	}
	if err := run(flag.Arg(0)); err != nil {
		log.Fatal(err)
	}
}

func run(directory string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the process at once

	input, err := places.Open(ctx, directory)
	if err != nil {
		return err
	}
	var options []dstream.Option
	if *checkpoint != "" {
		if places.Contains(directory, *checkpoint) {
			return fmt.Errorf("-checkpoint is within %s, so its files would be counted; name another place", directory)
		}
		store, err := places.Open(ctx, *checkpoint)
		if err != nil {
			return err
		}
		options = append(options, store.Checkpoint)
	}
	job := dstream.NewContext(*batch, options...)
	wordCount(job, input.Place)
	return dashboard.Run(ctx, job)
}
