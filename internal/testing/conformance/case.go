// Package conformance runs programs whose output was recorded from Spark. Their vocabulary is
// described in dstream/testdata/conformance/README.md.
//
// Begin with [Load]. [Case.Build] adds a case to a job whose clock starts at the Unix epoch, and
// [Run.Check] judges what the job did. [Case.Model] gives a case's answer without the engine.
package conformance

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"time"
)

// Case is a program, its input, and what Spark made of them.
type Case struct {
	Name     string           `json:"name"`
	BatchMS  int64            `json:"batch_ms"`
	Batches  int              `json:"batches"`
	Inputs   map[string]Input `json:"inputs"`
	Pipeline []Op             `json:"pipeline"`
	Ordered  bool             `json:"ordered"`
	NoOutput bool             `json:"no_output,omitempty"`
	// NoCheckpointDir says that Spark had none.
	NoCheckpointDir bool `json:"no_checkpoint_dir,omitempty"`
	// Expected is Spark's answer. Without it the model's counts.
	Expected *Answer `json:"expected,omitempty"`
}

// Input is the batches of a stream of type "str", "int" or "pair".
type Input struct {
	Type string          `json:"type"`
	Data json.RawMessage `json:"data"`
}

// Branch is a pipeline on the named input.
type Branch struct {
	Input    string `json:"input"`
	Pipeline []Op   `json:"pipeline"`
}

// Op is one step of a pipeline.
type Op struct {
	Op           string  `json:"op"`
	Fn           string  `json:"fn,omitempty"`
	Inverse      string  `json:"inverse,omitempty"`
	Filter       string  `json:"filter,omitempty"`
	Then         string  `json:"then,omitempty"`
	With         *Branch `json:"with,omitempty"`
	N            int     `json:"n,omitempty"`
	WindowMS     int64   `json:"window_ms,omitempty"`
	SlideMS      *int64  `json:"slide_ms,omitempty"`
	TimeoutMS    int64   `json:"timeout_ms,omitempty"`
	CheckpointMS int64   `json:"checkpoint_ms,omitempty"`
	FromMS       int64   `json:"from_ms,omitempty"`
	ToMS         int64   `json:"to_ms,omitempty"`
	Snapshots    bool    `json:"snapshots,omitempty"`
	Initial      []Entry `json:"initial,omitempty"`
	Table        []Entry `json:"table,omitempty"`
}

// slide returns the slide of a window on a stream with the given one, in milliseconds.
func (op Op) slide(parent int64) int64 {
	if op.SlideMS == nil {
		return parent
	}
	return *op.SlideMS
}

// sweep returns how often Spark looks for timeouts in a stream with the given slide.
func (op Op) sweep(slide int64) int64 {
	if op.CheckpointMS == 0 {
		return 10 * slide
	}
	return op.CheckpointMS
}

// Entry is a pair, which JSON has as an array.
type Entry pair

// MarshalJSON implements json.Marshaler.
func (e Entry) MarshalJSON() ([]byte, error) { return json.Marshal([]any{e.Key, e.Value}) }

// UnmarshalJSON implements json.Unmarshaler.
func (e *Entry) UnmarshalJSON(data []byte) error {
	return json.Unmarshal(data, &[]any{&e.Key, &e.Value})
}

func pairsOf(entries []Entry) []pair {
	return each(entries, func(e Entry) pair { return pair(e) })
}

// Answer is a refusal, or the records of each batch that has an output, as JSON texts.
type Answer struct {
	Refused bool
	Batches map[int][]string
}

// UnmarshalJSON implements json.Unmarshaler.
func (a *Answer) UnmarshalJSON(data []byte) error {
	if a.Refused = string(data) == `"error"`; a.Refused {
		return nil
	}
	var batches map[int][]any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err := decoder.Decode(&batches)
	a.Batches = map[int][]string{}
	for n, records := range batches {
		a.Batches[n] = each(records, text[any])
	}
	return err
}

// Load reads a file with one case on each line.
func Load(path string) ([]Case, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var cases []Case
	for decoder := json.NewDecoder(bytes.NewReader(data)); len(bytes.TrimSpace(data[decoder.InputOffset():])) > 0; {
		var c Case
		if err := decoder.Decode(&c); err != nil {
			return nil, fmt.Errorf("%s: case %d: %w", path, len(cases)+1, err)
		}
		if c.Expected == nil {
			return nil, fmt.Errorf("%s: case %q has no expected answer", path, c.Name)
		}
		cases = append(cases, c)
	}
	if len(cases) == 0 {
		return nil, fmt.Errorf("%s holds no cases", path)
	}
	return cases, nil
}

// Interval returns the batch interval.
func (c Case) Interval() time.Duration { return millis(c.BatchMS) }

// slice returns the last op if it is a slice.
func (c Case) slice() (Op, bool) {
	if n := len(c.Pipeline); n > 0 && c.Pipeline[n-1].Op == "slice" {
		return c.Pipeline[n-1], true
	}
	return Op{}, false
}

func millis(n int64) time.Duration { return time.Duration(n) * time.Millisecond }

// must unwraps a result inside Build and Model, which turn the panic of a malformed case into an error.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func batchesOf[T any](in Input) (batches [][]T) {
	err := json.Unmarshal(in.Data, &batches)
	return must(batches, err)
}

// text returns a record in the one spelling in which records are compared.
func text[T any](record T) string {
	if p, ok := any(record).(pair); ok {
		return string(must(json.Marshal(Entry(p))))
	}
	return string(must(json.Marshal(record)))
}

func each[T, U any](records []T, f func(T) U) []U {
	out := make([]U, len(records))
	for i, record := range records {
		out[i] = f(record)
	}
	return out
}
