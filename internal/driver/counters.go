package driver

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/redact"
)

// maxCounters bounds the memory and the metrics of a program that makes names from its records.
const maxCounters = 1000

// counters are the user's own.
type counters struct {
	mu      sync.Mutex
	all     graph.Measures
	refused bool // one fault is enough to end the job
}

// Counter returns the user's counter of that name. If the name is refused, that is a fault of the program,
// and the counter shows nowhere.
func (j *Job) Counter(name string) *atomic.Int64 {
	name = strings.ToValidUTF8(redact.Text(name), "\uFFFD")
	c := &j.counters
	c.mu.Lock()
	defer c.mu.Unlock()
	var fault error
	switch {
	case name == "":
		fault = errors.New("dstream: a counter's name is empty")
	case c.all.Len() == maxCounters && !c.all.Has(name):
		fault = fmt.Errorf("dstream: the counter %q is one more than the limit of %d; count by key with an operator, such as CountByValue",
			name, maxCounters)
	default:
		return c.all.Counter(name)
	}
	if !c.refused {
		c.refused = true
		j.builder.Fault(fault)
	}
	return new(atomic.Int64)
}

// Counters returns the user's counters.
func (j *Job) Counters() *graph.Measures { return &j.counters.all }
