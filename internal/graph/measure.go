package graph

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// Measure is the value of a named figure at one moment.
type Measure struct {
	Name  string
	Value int64
	Gauge bool // it may fall; otherwise it is a counter
}

// Measures are named figures, which the job's status, page and metrics show. A name is in lower case with
// underscores, and ends in _bytes if that is its unit. The zero value is ready, and safe for concurrent use.
type Measures struct {
	mu     sync.Mutex
	byName map[string]*measure
}

type measure struct {
	value atomic.Int64
	gauge bool
}

// Counter returns the figure of that name, which only rises. Look it up once, and add to it once a chunk.
func (m *Measures) Counter(name string) *atomic.Int64 { return m.figure(name, false) }

// Gauge returns the figure of that name, which says how much there is now. It outlives the epoch, so an
// operator that is made afresh must set it afresh.
func (m *Measures) Gauge(name string) *atomic.Int64 { return m.figure(name, true) }

func (m *Measures) figure(name string, gauge bool) *atomic.Int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.byName == nil {
		m.byName = map[string]*measure{}
	}
	if m.byName[name] == nil {
		m.byName[name] = &measure{gauge: gauge}
	}
	return &m.byName[name].value
}

// Len returns the number of figures.
func (m *Measures) Len() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.byName)
}

// Has reports whether there is a figure of that name.
func (m *Measures) Has(name string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.byName[name] != nil
}

// Read returns every figure, in the order of the names.
func (m *Measures) Read() (all []Measure) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for name, figure := range m.byName {
		all = append(all, Measure{Name: name, Value: figure.value.Load(), Gauge: figure.gauge})
	}
	slices.SortFunc(all, func(a, b Measure) int { return strings.Compare(a.Name, b.Name) })
	return all
}
