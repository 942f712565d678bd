//go:build linux

package main

import (
	"bytes"
	"fmt"
	"io"
	"sync"
	"time"
)

const (
	outputBlock  = 4 << 20 // also the longest line of output accepted
	markerPrefix = "MARK"  // no word of the corpus has a capital letter
)

// tally collects an engine's output. While the engine runs it only adds up the
// counts and keeps the raw bytes. The costly part, a hash lookup per line,
// waits for verify, so that it takes no CPU from the engine.
type tally struct {
	changed chan struct{} // signalled when the progress changes

	mu       sync.Mutex
	progress progress
	markers  map[string]time.Time // when each marker word was read
	output   [][]byte             // whole lines
}

// progress is the sum of all counts, and when the first and the latest were read.
type progress struct {
	words       int
	first, last time.Time
}

func newTally() *tally {
	return &tally{changed: make(chan struct{}, 1), markers: map[string]time.Time{}}
}

// consume reads r to its end.
func (t *tally) consume(r io.Reader) error {
	var buf []byte // an unfinished line, with spare capacity to read into
	for {
		if len(buf) == outputBlock {
			return fmt.Errorf("a line of output is longer than %d bytes", outputBlock)
		}
		if len(buf) == cap(buf) {
			buf = append(make([]byte, 0, outputBlock), buf...)
		}
		n, err := r.Read(buf[len(buf):cap(buf)])
		buf = buf[:len(buf)+n]
		if end := bytes.LastIndexByte(buf, '\n') + 1; end > 0 {
			t.add(buf[:end], time.Now())
			buf = buf[end:]
		}
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (t *tally) add(lines []byte, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	words := 0
	eachCount(lines, func(word []byte, n int) {
		words += n
		if n > 0 && bytes.HasPrefix(word, []byte(markerPrefix)) {
			t.markers[string(word)] = now
		}
	})
	if words == 0 {
		return
	}
	t.output = append(t.output, lines)
	if t.progress.words == 0 {
		t.progress.first = now
	}
	t.progress.words += words
	t.progress.last = now
	select {
	case t.changed <- struct{}{}:
	default:
	}
}

func (t *tally) snapshot() progress {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.progress
}

func (t *tally) markerTime(word string) (time.Time, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	at, ok := t.markers[word]
	return at, ok
}

// verify checks that the counts of every word add up to exactly want.
func (t *tally) verify(want map[string]int) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	got := make(map[string]int, len(want))
	for word := range want {
		got[word] = 0
	}
	for _, lines := range t.output {
		eachCount(lines, func(word []byte, n int) { got[string(word)] += n })
	}
	wrong, example := 0, ""
	for word, n := range got {
		if n != want[word] {
			wrong, example = wrong+1, word
		}
	}
	if wrong > 0 {
		return fmt.Errorf("wrong counts for %d words: %q, for one, was sent %d times and counted %d times",
			wrong, example, want[example], got[example])
	}
	return nil
}

// eachCount calls f for every line of the form (word,count).
func eachCount(lines []byte, f func(word []byte, n int)) {
	const maxDigits = 15
	for line := range bytes.Lines(lines) {
		end := len(line) - len(")\n")
		if end < len("(,0") || line[0] != '(' || line[end] != ')' {
			continue
		}
		i, n := end-1, 0
		for scale := 1; line[i]-'0' <= 9 && end-i <= maxDigits; i, scale = i-1, scale*10 {
			n += int(line[i]-'0') * scale
		}
		if line[i] == ',' && i < end-1 {
			f(line[1:i], n)
		}
	}
}
