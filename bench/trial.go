//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"strconv"
	"sync"
	"time"

	"github.com/millrace/millrace/bench/internal/process"
)

const loopback = "127.0.0.1"

// modes holds the ways to load an engine. Each sends for the given time and
// returns once everything sent has been counted.
var modes = map[string]func(*trial, time.Duration) error{
	"throughput": (*trial).flood,
	"latency":    (*trial).pace,
	"stall":      (*trial).stall,
}

// trial is one run of one engine.
type trial struct {
	ctx     context.Context // ends on an interrupt, or when the engine's stdout does
	cfg     config
	engine  engine
	proc    *process.Process
	conn    net.Conn
	input   cursor
	markers []marker
	output  *tally
	valve   sync.RWMutex // locked to stall the engine's output
}

func runTrial(ctx context.Context, cfg config, e engine, c *corpus) result {
	runtime.GC() // so that the last trial's garbage is not collected during this one
	t := &trial{ctx: ctx, cfg: cfg, engine: e, input: cursor{corpus: c}, output: newTally()}
	r, err := t.run()
	if err == nil {
		err = t.verify()
	}
	if err != nil {
		return result{Engine: e.Name, Error: err.Error()}
	}
	return r
}

// run starts the engine, measures it and ends it.
func (t *trial) run() (result, error) {
	scratch, err := os.MkdirTemp("", "streambench")
	if err != nil {
		return result{}, err
	}
	defer os.RemoveAll(scratch)
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(loopback)})
	if err != nil {
		return result{}, err
	}
	defer listener.Close()

	t.proc, err = process.Start(t.engine.Command,
		[]string{loopback, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)},
		[]string{fmt.Sprint("BATCH_MS=", t.cfg.Batch.Milliseconds()), "TMPDIR=" + scratch})
	if err != nil {
		return result{}, err
	}
	defer func() {
		t.proc.Kill()
		if t.conn != nil {
			t.conn.Close()
		}
	}()
	var cancel context.CancelCauseFunc
	t.ctx, cancel = context.WithCancelCause(t.ctx)
	go func() {
		cancel(cmp.Or(t.output.consume(valveReader{t.proc.Stdout, &t.valve}), errors.New("the engine exited or closed its stdout")))
	}()

	_ = listener.SetDeadline(time.Now().Add(t.cfg.Timeout)) // if this fails, so does Accept
	defer context.AfterFunc(t.ctx, func() { listener.Close() })()
	t.conn, err = listener.Accept()
	if err != nil {
		return result{}, fmt.Errorf("waiting for a connection: %w", cmp.Or(context.Cause(t.ctx), err))
	}
	defer context.AfterFunc(t.ctx, func() { t.conn.Close() })()
	return t.measure()
}

func (t *trial) measure() (result, error) {
	// One line on its own gives the time to the first result.
	line, _ := t.input.next(1)
	if err := t.write(line); err != nil {
		return result{}, err
	}
	if err := t.drain(); err != nil {
		return result{}, fmt.Errorf("first line: %w", err)
	}
	load := modes[t.cfg.Mode]
	if err := load(t, t.cfg.Warmup); err != nil {
		return result{}, fmt.Errorf("warm-up: %w", err)
	}

	warm, warmMarkers := t.input.sent, len(t.markers)
	before, harnessBefore, start := t.proc.Usage(), process.OwnCPU(), time.Now()
	if err := load(t, t.cfg.Duration); err != nil {
		return result{}, err
	}
	harness, after, counted := process.OwnCPU()-harnessBefore, t.proc.Usage(), t.output.snapshot()

	seconds := counted.last.Sub(start).Seconds()
	words := t.input.sent.words - warm.words
	cpu := (after.CPU - before.CPU).Seconds()
	r := result{
		Engine:          t.engine.Name,
		Words:           words,
		Seconds:         seconds,
		WordsPerSec:     float64(words) / seconds,
		MBPerSec:        float64(t.input.sent.bytes-warm.bytes) / 1e6 / seconds,
		CPUPer100MWords: cpu * 1e8 / float64(max(words, 1)),
		Cores:           cpu / seconds,
		HarnessCores:    harness.Seconds() / seconds,
		PeakRSSMB:       float64(after.PeakRSS) / 1e6,
		FirstResultSec:  counted.first.Sub(t.proc.Started).Seconds(),
		Latency:         t.latency(t.markers[warmMarkers:]),
	}

	// Leave time for counts that are repeated in a later batch to show.
	select {
	case <-time.After(2 * t.cfg.Batch):
	case <-t.ctx.Done():
	}
	return r, nil
}

func (t *trial) write(text []byte) error {
	_ = t.conn.SetWriteDeadline(time.Now().Add(t.cfg.Timeout)) // if this fails, so does Write
	if _, err := t.conn.Write(text); err != nil {
		return fmt.Errorf("sending: %w", cmp.Or(context.Cause(t.ctx), err))
	}
	return nil
}

// drain waits until the engine has counted as many words as were sent.
func (t *trial) drain() error {
	return t.await(t.input.sent.words + len(t.markers))
}

// await waits until the engine has counted at least the given number of words.
func (t *trial) await(words int) error {
	for t.output.snapshot().words < words {
		select {
		case <-t.output.changed:
		case <-time.After(t.cfg.Timeout):
			return fmt.Errorf("stalled for %v with %d of %d words counted", t.cfg.Timeout, t.output.snapshot().words, words)
		case <-t.ctx.Done():
			return context.Cause(t.ctx)
		}
	}
	return nil
}

func (t *trial) verify() error {
	want := t.input.counts()
	for _, m := range t.markers {
		want[m.word] = 1
	}
	return t.output.verify(want)
}
