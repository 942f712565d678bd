// Command kafkawordcount counts the words in one Kafka topic, and writes their running totals to another.
//
//	kafkawordcount [-brokers HOST:PORT,...] [-checkpoint DIR] [-ui ADDR] [flags] INPUT-TOPIC OUTPUT-TOPIC
//
// Both topics must exist. For each word of a batch, the output gets a record with the word as its key
// and the total so far as its value. With -checkpoint the totals are exact however the program is
// stopped; read them with the isolation level read_committed.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/kafka"
	"github.com/millrace/millrace/examples/internal/dashboard"
)

var (
	brokers     = flag.String("brokers", "localhost:9092", "`addresses` of brokers, separated by commas")
	group       = flag.String("group", "", "consumer `group` to report progress to, for lag tools")
	batch       = flag.Duration("batch", time.Second, "batch interval")
	batches     = flag.Int("batches", 0, "stop after this many batches; 0 runs until interrupted")
	checkpoint  = flag.String("checkpoint", "", "`directory` for offsets and totals; without one each run starts from the oldest record")
	skipExpired = flag.Bool("skip-expired", false, "go on if records expired before they were read")
)

func wordCount(job *dstream.Context, input, output string) {
	addresses := strings.Split(*brokers, ",")
	records := kafka.Source(job, kafka.SourceConfig{
		Brokers: addresses, Topics: []string{input}, Group: *group, SkipExpired: *skipExpired,
	})
	words := dstream.FlatMapAppend(records, func(dst []string, r kafka.Record) []string {
		return dstream.AppendFields(dst, string(r.Value))
	})
	totals, _ := dstream.MapWithState(dstream.CountByValue(words), addToTotal)
	totals.Named("totals").WriteTo(kafka.Sink(kafka.SinkConfig{Brokers: addresses, Topic: output})).Named("counts")
}

func addToTotal(word string, count int, state *dstream.State[int64]) (kafka.Record, bool) {
	total, _ := state.Get()
	total += int64(count)
	state.Update(total)
	return kafka.Record{Key: []byte(word), Value: strconv.AppendInt(nil, total, 10)}, true
}

func main() {
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	if flag.NArg() != 2 {
		return errors.New("give the input topic and the output topic, after the flags")
	}
	if flag.Arg(0) == flag.Arg(1) {
		return errors.New("the input and the output are one topic, so the totals would be counted too; give two")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the process at once

	options := []dstream.Option{dstream.WithBatchLimit(*batches)}
	if *checkpoint != "" {
		options = append(options, dstream.WithCheckpoint(*checkpoint))
	}
	job := dstream.NewContext(*batch, options...)
	wordCount(job, flag.Arg(0), flag.Arg(1))
	return dashboard.Run(ctx, job)
}
