//go:build linux

package main

import (
	"context"
	"encoding/json"
	"hash/crc32"
	"os"
	"time"

	"github.com/millrace/millrace/bench/internal/process"
	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/kafka"
)

// warmBatches is how many batches pass before the clock starts. In them a job finds its pace.
const warmBatches = 3

// outcome is what a word count reports of itself, from its warm batches to its end.
type outcome struct {
	Records            int64
	Wall, CPU, Machine time.Duration
	Sum                uint64 // of all its input; see weigh
	Peak               int    // resident bytes, over its whole life
}

// weigh gives a word its part in a sum that checks every count.
func weigh(word string, count int) uint64 {
	return uint64(crc32.ChecksumIEEE([]byte(word))) * uint64(count)
}

type count = dstream.Pair[string, int]

// scale is a sink that weighs what it gets.
type scale struct {
	takes time.Duration
	last  dstream.Commit
	sum   uint64
}

func (s *scale) Recover(context.Context, dstream.Commit) (dstream.Commit, error) { return s.last, nil }

func (s *scale) Write(_ context.Context, c dstream.Commit, rows []count) error {
	for _, row := range rows {
		s.sum += weigh(row.Key, row.Value)
	}
	s.last = c
	time.Sleep(s.takes)
	return nil
}

func countWords(ctx context.Context, o order) error {
	job, sink := dstream.NewContext(o.Batch, dstream.WithCheckpoint(o.Checkpoint)), &scale{takes: o.SinkTakes}
	var lines *dstream.DStream[string]
	if o.File != "" {
		lines = dstream.ReadFile(job, o.File)
	} else {
		records := kafka.Source(job, kafka.SourceConfig{Brokers: []string{o.Broker}, Topics: []string{o.Topic}, Bounded: true})
		lines = dstream.Map(records, func(r kafka.Record) string { return string(r.Value) })
	}
	pairs := dstream.Map(dstream.FlatMapAppend(lines, dstream.AppendFields), func(word string) count { return dstream.KV(word, 1) })
	dstream.ReduceByKey(pairs, func(a, b int) int { return a + b }).WriteTo(sink)

	var batches int
	var warm, end outcome
	began := time.Now()
	job.Listen(func(e dstream.Event) {
		if e.Kind != dstream.BatchCompleted || e.Records == 0 {
			return
		}
		batches++
		end = outcome{Records: end.Records + e.Records, Wall: time.Since(began), CPU: process.OwnCPU(), Machine: process.MachineBusy()}
		if batches == warmBatches {
			warm = end
		}
	})
	if err := job.Run(ctx); err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(outcome{
		end.Records - warm.Records, end.Wall - warm.Wall, end.CPU - warm.CPU, end.Machine - warm.Machine, sink.sum, process.OwnPeak(),
	})
}
