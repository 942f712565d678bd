package amend

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/dustin/go-humanize/english"
)

// longestLine bounds one line of a dump that is loaded.
const longestLine = 1 << 30

// Dump writes a line of JSON for each entry of the operator's tables.
func (s *State) Dump(ctx context.Context, out io.Writer) error {
	for _, t := range s.tables {
		err := s.editor.Entries(ctx, t.ID, nil, func(entry Entry) error {
			line, err := t.line(entry)
			if err == nil {
				_, err = out.Write(line)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Load replaces all of the operator's state by the entries of a dump.
func (s *State) Load(ctx context.Context, in io.Reader) error {
	if err := s.checkChangeable(); err != nil {
		return err
	}
	l := loading{State: s, counts: map[string]int{}, lines: map[[16]byte]int{}}
	before := map[string]int{}
	for _, t := range s.tables {
		err := s.editor.Entries(ctx, s.editor.Empty(t.Table), nil, func(Entry) error {
			before[t.Name]++
			return nil
		})
		if err != nil {
			return err
		}
	}
	if err := l.read(ctx, in); err != nil {
		return err
	}
	if len(l.lines) == 0 {
		return fmt.Errorf("the input has no entries; to discard the state of %q, use `millrace drop`", s.op.Name)
	}
	for _, t := range s.tables {
		s.editor.notef("the %s of %q had %s, and now has %d", t.Name, s.op.Name, english.Plural(before[t.Name], "entry", "entries"), l.counts[t.Name])
	}
	return nil
}

// loading is a dump that is being read.
type loading struct {
	*State
	counts map[string]int   // by table
	lines  map[[16]byte]int // where each key was, by a digest of it and its table
}

func (l loading) read(ctx context.Context, in io.Reader) error {
	scanner := bufio.NewScanner(in)
	scanner.Buffer(nil, longestLine)
	for number := 1; scanner.Scan(); number++ {
		line := bytes.TrimSpace(bytes.TrimPrefix(scanner.Bytes(), []byte("\uFEFF")))
		switch {
		case len(line) == 0:
			continue
		case bytes.IndexByte(line, 0) >= 0:
			return fmt.Errorf("line %d has a zero byte; if the file is in UTF-16, save it as UTF-8", number)
		}
		if err := l.add(ctx, line, number); err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
	}
	return scanner.Err()
}

func (l loading) add(ctx context.Context, line []byte, number int) error {
	var given struct {
		Table      string
		Key, Value json.RawMessage
	}
	const want = `each line must be one JSON object with "table", "key" and "value"`
	if err := json.Unmarshal(line, &given); err != nil {
		return fmt.Errorf("%s: %w", want, err)
	}
	if given.Table == "" || given.Key == nil || given.Value == nil {
		return errors.New(want)
	}
	t, err := l.table(given.Table)
	if err != nil {
		return err
	}
	key, err := t.key.FromJSON(given.Key, true)
	if err != nil {
		return fmt.Errorf("the key: %w", err)
	}
	value, err := t.value.FromJSON(given.Value, false)
	if err != nil {
		return fmt.Errorf("the value: %w", err)
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %s", t.ID, key))
	digest := [16]byte(sum[:])
	if first := l.lines[digest]; first != 0 {
		return fmt.Errorf("the key %s is in line %d too; keep one of them", given.Key, first)
	}
	l.lines[digest] = number
	l.counts[t.Name]++
	return l.editor.Set(ctx, t.ID, Entry{Key: key, Value: value})
}
