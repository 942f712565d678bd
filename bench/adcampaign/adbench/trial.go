//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/bench/internal/broker"
	"github.com/millrace/millrace/bench/internal/process"
)

// trial is one engine at work on new topics.
type trial struct {
	*generator
	engine *process.Process
}

// terms are what differs between the two kinds of trial.
type terms struct {
	commit    time.Duration
	perWindow int
	producer  []kgo.Opt
}

// withTrial starts an engine, and calls f with a context that ends if the engine does.
func withTrial(ctx context.Context, command string, with terms, f func(context.Context, trial) error) error {
	var goroutines sync.WaitGroup
	defer goroutines.Wait()
	ctx, cancel := context.WithTimeoutCause(ctx, *timeout, fmt.Errorf("still running after -timeout %v", *timeout))
	defer cancel()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	dir, err := os.MkdirTemp("", "adbench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	in, err := broker.NewTopic(ctx, *kafkaAt, "events", with.producer...)
	if err != nil {
		return err
	}
	defer in.Remove()
	out, err := broker.NewTopic(ctx, *kafkaAt, "counts", kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	if err != nil {
		return err
	}
	defer out.Remove()
	defer fail(nil) // before the consumer is closed
	out.AddConsumeTopics(out.Name)

	t, ads := trial{generator: newGenerator(in, newLedger(), with.perWindow)}, filepath.Join(dir, "ads.csv")
	if err := os.WriteFile(ads, t.adsFile(), 0o600); err != nil {
		return err
	}
	t.engine, err = process.Start(command, []string{*kafkaAt, in.Name, out.Name, ads, filepath.Join(dir, "state")},
		[]string{"TMPDIR=" + dir, fmt.Sprint("COMMIT_MS=", with.commit.Milliseconds())})
	if err != nil {
		return err
	}
	defer t.engine.Stop()
	goroutines.Go(func() { t.ledger.follow(ctx, out.Client) })
	goroutines.Go(func() {
		_, _ = io.Copy(os.Stderr, t.engine.Stdout)
		fail(errors.New("the engine has ended"))
	})
	return f(ctx, t)
}

// cost is what an engine took for a backlog.
type cost struct {
	events    int
	wall, cpu time.Duration
	peak      int
}

// backlog writes events in a transaction, so that the engine meets them all at once, and measures it from
// the commit until it has committed their results.
func (t trial) backlog(ctx context.Context, events int) (cost, error) {
	first := t.sent
	err := t.topic.BeginTransaction()
	if err == nil {
		err = t.flood(ctx, max(events/t.perWindow, 1))
	}
	if err != nil {
		return cost{}, err
	}
	syscall.Sync() // or the engine's checkpoints would wait behind the broker's files
	before, began := t.engine.Usage(), time.Now()
	if err := t.topic.EndTransaction(ctx, kgo.TryCommit); err != nil {
		return cost{}, err
	}
	_, err = t.ledger.await(ctx)
	wall, after := time.Since(began), t.engine.Usage()
	return cost{t.sent - first, wall, after.CPU - before.CPU, after.PeakRSS}, err
}

func measureCost(ctx context.Context, command string) (c cost, err error) {
	with := terms{*commit, min(*events, 500_000), []kgo.Opt{kgo.TransactionalID(rand.Text()), kgo.TransactionTimeout(10 * time.Minute)}}
	err = withTrial(ctx, command, with, func(ctx context.Context, t trial) (err error) {
		if _, err := t.backlog(ctx, *warmup); err != nil {
			return err
		}
		c, err = t.backlog(ctx, *events)
		return err
	})
	return c, err
}

// windowPeriod is how long a window's events take to arrive at the fixed rate. It is no multiple of a
// usual commit interval, so that windows end at every phase of that.
const windowPeriod = 137 * time.Millisecond

// measureLatency returns the sorted times from the end of each window to its committed results.
func measureLatency(ctx context.Context, command string) (latencies []time.Duration, err error) {
	perWindow := max(int(float64(*rate)*windowPeriod.Seconds()), 2*broker.Partitions)
	with := terms{*quickCommit, perWindow, []kgo.Opt{kgo.ProducerLinger(0)}}
	err = withTrial(ctx, command, with, func(ctx context.Context, t trial) error {
		windows := int(*duration / windowPeriod)
		for _, step := range []func() error{
			func() error { return t.flood(ctx, max(*warmup/2/perWindow, 1)) },
			func() error { return t.pace(ctx, max(windows/2, 1), *rate) },
			func() error { return t.pace(ctx, max(windows, 1), *rate) },
		} {
			err := step()
			if err == nil {
				latencies, err = t.ledger.await(ctx)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	slices.Sort(latencies)
	return latencies, err
}
