//go:build linux

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/bench/internal/broker"
)

// text is lines of Zipf words, which are written again and again.
type text struct {
	data    []byte
	lines   int
	sum     uint64
	repeats int
}

func newText(wordsPerLine, size int) text {
	zipf, t := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.01, 1, 49_999), text{}
	for ; len(t.data) < min(size, 16<<20); t.lines++ {
		for range wordsPerLine {
			t.data = append(strconv.AppendUint(append(t.data, "wor"...), zipf.Uint64(), 36), ' ')
		}
		t.data[len(t.data)-1] = '\n'
	}
	t.repeats = max(size/len(t.data), 1)
	for word := range strings.FieldsSeq(string(t.data)) {
		t.sum += weigh(word, t.repeats)
	}
	return t
}

// inFile returns the text of the file under dir, which it writes if no case has yet.
func inFile(dir string) (t text, path string, err error) {
	t, path = newText(10, *megabytes*1e6), filepath.Join(dir, "text")
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, os.ErrExist) {
		return t, path, nil
	}
	for i := 0; i < t.repeats && err == nil; i++ {
		_, err = file.Write(t.data)
	}
	// Synced now, or the job's checkpoints would wait behind it.
	return t, path, errors.Join(err, file.Sync(), file.Close())
}

func atIntervals(o order) (orders []order) {
	for _, o.Batch = range []time.Duration{100 * time.Millisecond, 250 * time.Millisecond, time.Second} {
		orders = append(orders, o)
	}
	return orders
}

func fileCase(ctx context.Context, dir string) error {
	t, path, err := inFile(dir)
	if err != nil {
		return err
	}
	return compare(ctx, dir, "A backlog in a file", t, atIntervals(order{File: path}))
}

func sinkCase(ctx context.Context, dir string) error {
	t, path, err := inFile(dir)
	if err != nil {
		return err
	}
	const batch = 100 * time.Millisecond
	return compare(ctx, dir, "A slow sink", t, []order{{File: path, Batch: batch}, {File: path, Batch: batch, SinkTakes: batch / 2}})
}

func kafkaCase(ctx context.Context, dir string) error {
	topic, err := broker.NewTopic(ctx, *kafkaAt, "backlog")
	if err != nil {
		return err
	}
	defer topic.Remove()
	t, sent := newText(40, *megabytes*1e6/2), 0
	for range t.repeats {
		for line := range bytes.Lines(t.data) {
			topic.Send(ctx, &kgo.Record{Value: line, Partition: int32(sent % broker.Partitions)})
			sent++
		}
	}
	if err := topic.Sync(ctx); err != nil {
		return err
	}
	syscall.Sync()
	return compare(ctx, dir, "A backlog in Kafka", t, atIntervals(order{Broker: *kafkaAt, Topic: topic.Name}))
}

// compare runs word counts of a text, checks them, and prints their table.
func compare(ctx context.Context, dir, title string, t text, orders []order) error {
	outcomes, best := make([]outcome, len(orders)), 0.0
	for i, o := range orders {
		var err error
		outcomes[i], err = runCount(ctx, dir, o)
		switch {
		case err != nil:
			return err
		case outcomes[i].Sum != t.sum:
			return fmt.Errorf("the counts are wrong at %v batches", o.Batch)
		case outcomes[i].Records == 0:
			return fmt.Errorf("the input ended within %d batches of %v; raise -size", warmBatches, o.Batch)
		}
		best = max(best, outcomes[i].rate())
	}
	fmt.Printf("%s: %d MB, %d cores\n", title, t.repeats*len(t.data)/1e6, runtime.NumCPU())
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "batches\tsink\tMB/s\tof the best\tMB/CPU s\tjob's share of cores\tmachine busy\tpeak MB")
	recordMB := float64(len(t.data)) / float64(t.lines) / 1e6
	for i, r := range outcomes {
		capacity := r.Wall.Seconds() * float64(runtime.NumCPU()) / 100
		fmt.Fprintf(table, "%v\t%v\t%.0f\t%.0f%%\t%.0f\t%.0f%%\t%.0f%%\t%d\n", orders[i].Batch, orders[i].SinkTakes,
			r.rate()*recordMB, 100*r.rate()/best, float64(r.Records)*recordMB/r.CPU.Seconds(),
			r.CPU.Seconds()/capacity, r.Machine.Seconds()/capacity, r.Peak/1e6)
	}
	return table.Flush()
}

func (r outcome) rate() float64 { return float64(r.Records) / r.Wall.Seconds() }

func runCount(ctx context.Context, dir string, o order) (r outcome, err error) {
	o.Checkpoint, err = os.MkdirTemp(dir, "checkpoint")
	if err != nil {
		return r, err
	}
	cmd, err := o.command(ctx)
	if err != nil {
		return r, err
	}
	report, err := cmd.Output()
	if err != nil {
		return r, err
	}
	err = json.Unmarshal(report, &r)
	return r, err
}
