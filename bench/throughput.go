//go:build linux

package main

import (
	"net"
	"time"

	"github.com/millrace/millrace/bench/internal/process"
)

const (
	linesPerWrite = 16 << 10 // about 1 MB
	wireName      = "wire"
	wireDuration  = 3 * time.Second
)

// flood sends for d, as fast as the engine reads, and then drains.
func (t *trial) flood(d time.Duration) error {
	c := t.input.corpus
	backlogWords := t.engine.BacklogMiB << 20 * len(c.words) / len(c.text)
	for start := time.Now(); time.Since(start) < d; {
		if backlogWords > 0 {
			if err := t.await(t.input.sent.words - backlogWords); err != nil {
				return err
			}
		}
		text, _ := t.input.next(linesPerWrite)
		if err := t.write(text); err != nil {
			return err
		}
	}
	return t.drain()
}

// measureWire sends the corpus to a reader in this process that discards it,
// which shows the limit set by the harness and the loopback interface.
func measureWire(c *corpus) result {
	fail := func(err error) result { return result{Engine: wireName, Error: err.Error()} }
	listener, err := net.Listen("tcp", loopback+":0")
	if err != nil {
		return fail(err)
	}
	defer listener.Close()
	reader, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		return fail(err)
	}
	defer reader.Close()
	writer, err := listener.Accept()
	if err != nil {
		return fail(err)
	}
	defer writer.Close()
	go func() {
		for buf := make([]byte, 256<<10); ; {
			if _, err := reader.Read(buf); err != nil {
				return
			}
		}
	}()

	return measureSink(wireName, c, wireDuration, func(input *cursor) error {
		text, _ := input.next(linesPerWrite)
		_, err := writer.Write(text)
		return err
	})
}

// measureSink has step take from the corpus for d, and returns the rate.
func measureSink(name string, c *corpus, d time.Duration, step func(*cursor) error) result {
	input, cpuBefore, start := cursor{corpus: c}, process.OwnCPU(), time.Now()
	for time.Since(start) < d {
		if err := step(&input); err != nil {
			return result{Engine: name, Error: err.Error()}
		}
	}
	seconds := time.Since(start).Seconds()
	return result{
		Engine:       name,
		Words:        input.sent.words,
		Seconds:      seconds,
		WordsPerSec:  float64(input.sent.words) / seconds,
		MBPerSec:     float64(input.sent.bytes) / 1e6 / seconds,
		HarnessCores: (process.OwnCPU() - cpuBefore).Seconds() / seconds,
	}
}
