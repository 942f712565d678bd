//go:build linux

package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/millrace/millrace/bench/internal/process"
	"github.com/millrace/millrace/bench/state/keys"
)

// ordeal is a run of examples/recoverable through kills.
type ordeal struct {
	dir          string
	sent, totals []uint8 // by key: its words in the input, and its latest total in the output
	words, seen  uint64
	read         map[string]bool // the output files
}

// endure gives every key a word and then a tenth as many to drawn keys, with kills on the way. Then it deletes
// the state directory, and gives more words to drawn keys.
func endure(dir string) error {
	o := &ordeal{dir: dir, sent: make([]uint8, *count), totals: make([]uint8, *count), read: map[string]bool{}}
	drawn := func(n uint64) uint64 { return keys.Draw(n, *count, false) }
	if err := errors.Join(o.send("1", 0, *count, func(n uint64) uint64 { return n }), o.send("2", 0, *count/10, drawn)); err != nil {
		return err
	}
	fmt.Printf("%d keys\n%-28s %10s %12s %8s %8s\n", *count, "run", "restore s", "words so far", "CPU s", "RSS MiB")
	for n := range uint64(*kills) + 1 {
		if err := o.run("until a kill", o.words*(n+1)/uint64(*kills+1)); err != nil {
			return err
		}
	}
	for n, name := range []string{"with the directory", "without the directory"} {
		from := *count * uint64(n+1)
		if err := o.send(fmt.Sprint(3+n), from, from+*count/200, drawn); err != nil {
			return err
		}
		if err := errors.Join(o.run(name, o.words), os.RemoveAll(filepath.Join(dir, "state"))); err != nil {
			return err
		}
	}
	if !bytes.Equal(o.sent, o.totals) {
		return errors.New("the totals differ from the input")
	}
	fmt.Println("every row and every total is exact")
	return nil
}

// send adds a file with the keys of the words from one number up to another.
func (o *ordeal) send(name string, from, to uint64, key func(n uint64) uint64) error {
	in := filepath.Join(o.dir, "in")
	if err := os.MkdirAll(in, 0o777); err != nil {
		return err
	}
	file, err := os.Create(filepath.Join(in, name))
	if err != nil {
		return err
	}
	w := bufio.NewWriter(file)
	for n := from; n < to; n++ {
		o.sent[key(n)]++
		_, _ = w.Write(append(keys.Append(w.AvailableBuffer(), key(n)), '\n')) // Flush returns the error
	}
	o.words += to - from
	return errors.Join(w.Flush(), file.Close())
}

// run starts the program, and kills it once its output has so many words.
func (o *ordeal) run(name string, words uint64) error {
	var args []string
	for flag, folder := range map[string]string{"-dir": "in", "-out": "out", "-checkpoint": "checkpoint", "-state": "state"} {
		args = append(args, flag, filepath.Join(o.dir, folder))
	}
	p, err := process.Start("exec 2>&1 "+*recoverable, args, nil)
	if err != nil {
		return err
	}
	defer p.Kill()
	lines := bufio.NewScanner(p.Stdout)
	for lines.Scan() && !strings.Contains(lines.Text(), "the state is restored") {
		fmt.Fprintln(os.Stderr, lines.Text())
	}
	restore, ended := time.Since(p.Started), make(chan struct{})
	go func() {
		defer close(ended)
		for lines.Scan() {
			fmt.Fprintln(os.Stderr, lines.Text())
		}
	}()
	for o.seen < words {
		select {
		case <-ended:
			return errors.New("the program has ended")
		case <-time.After(130 * time.Millisecond):
		}
		if err := o.check(); err != nil {
			return err
		}
	}
	used := p.Usage()
	fmt.Printf("%-28s %10.2f %12d %8.1f %8d\n", name, restore.Seconds(), o.seen, used.CPU.Seconds(), used.PeakRSS>>20)
	return nil
}

// check reads the new output files, in which each total must be the last one plus the count.
func (o *ordeal) check() error {
	paths, err := filepath.Glob(filepath.Join(o.dir, "out", "[^._]*"))
	if err != nil {
		return err
	}
	for _, path := range paths {
		if o.read[path] {
			continue
		}
		o.read[path] = true
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		for line := range strings.Lines(string(data)) {
			word, rest, _ := strings.Cut(strings.TrimSpace(line), "\t")
			added, total, _ := strings.Cut(rest, "\t")
			key, keyErr := strconv.ParseUint(strings.TrimPrefix(word, "k"), 10, 64)
			n, countErr := strconv.ParseUint(added, 10, 8)
			if keyErr != nil || countErr != nil || key >= *count || strconv.Itoa(int(o.totals[key])+int(n)) != total {
				return fmt.Errorf("%s has the wrong row %q", path, line)
			}
			o.totals[key] += uint8(n)
			o.seen += n
		}
	}
	return nil
}
