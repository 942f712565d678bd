// Package eventcases holds event-time programs, for tests in one process and on a cluster.
//
// Begin with [Spark], the cases whose output was recorded from Spark Structured Streaming, or [Random].
// [Case.Build] adds a case to a job, and [Case.Model] gives its rows without the engine.
package eventcases

import (
	_ "embed"
	"encoding/json"
	"strings"
)

// Event is a record. Times and lengths are in milliseconds.
type Event struct {
	Key string
	At  int64
	ID  int
}

// Case is a program and its input, batch by batch.
type Case struct {
	Name string
	// Op is "windows", "dedupe", "timers", or a join: "inner", "left", "right" or "full".
	Op       string
	Lateness int64

	Size, Slide, Offset int64 // of fixed windows
	Gap                 int64 // of sessions; also the horizon of dedupe and the delay of timers
	Updates             bool
	From, To            int64 // of a join

	Left, Right [][]Event

	// Spark has the rows that each batch added there. Differs says that ours differ on purpose.
	Spark   struct{ Batches [][]string }
	Differs bool
}

//go:embed spark/cases.jsonl
var recorded string

// Spark returns the cases that spark/generate.py has recorded.
func Spark() (cases []Case, err error) {
	for line := range strings.Lines(recorded) {
		var c Case
		if err := json.Unmarshal([]byte(line), &c); err != nil {
			return nil, err
		}
		cases = append(cases, c)
	}
	return cases, nil
}

func (c Case) joins() bool      { return c.keepsLeft() || c.keepsRight() || c.Op == "inner" }
func (c Case) keepsLeft() bool  { return c.Op == "left" || c.Op == "full" }
func (c Case) keepsRight() bool { return c.Op == "right" || c.Op == "full" }
