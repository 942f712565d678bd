// Package monitor shows what a job is doing: a live page, its data as JSON, health routes, and
// Prometheus metrics.
//
// [Serve] does it all in one call. To use your own server or registry, begin with [New]. Call either
// before the job starts. Everything is read-only and has no login. It holds no records, though an
// error's text may quote one.
package monitor

import (
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/millrace/millrace/dstream"
)

// Monitor follows one job on this node. It is an [http.Handler] and a [prometheus.Collector], and is
// safe for concurrent use.
type Monitor struct {
	listener *dstream.Listener
	timings  timings
	metrics  http.Handler

	mu      sync.Mutex
	history *history
	hold    hold
}

var (
	_ http.Handler         = (*Monitor)(nil)
	_ prometheus.Collector = (*Monitor)(nil)
)

// New returns a monitor of a job that has not started. It needs no closing.
func New(job *dstream.Context) *Monitor {
	m := &Monitor{timings: newTimings()}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.listener = job.Listen(m.hear)
	m.history = newHistory(m.listener.Status().Interval)
	m.metrics = metricsHandler(m)
	return m
}

func (m *Monitor) hear(e dstream.Event) {
	m.timings.observe(e)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.history.add(e, m.listener.Status)
}

// verdict returns the job's status and what to make of it.
func (m *Monitor) verdict() (dstream.Status, verdict) {
	m.mu.Lock()
	defer m.mu.Unlock()
	status := m.hold.steady(m.listener.Status())
	return status, judge(status, m.history.trend(status))
}

func (m *Monitor) report() report {
	m.mu.Lock()
	defer m.mu.Unlock()
	return newReport(m.hold.steady(m.listener.Status()), m.history, m.listener.Missed())
}

// hold is the last time that input was seen to be held back.
type hold struct {
	reason string
	seen   time.Time
}

// steady keeps a hold in the status for a few seconds. Each batch frees some room, so under a backlog
// the hold would come and go from one look to the next.
func (h *hold) steady(s dstream.Status) dstream.Status {
	const lingers = 3 * time.Second
	if s.Holding != "" {
		h.reason, h.seen = s.Holding, s.Time
	} else if s.Phase == dstream.Running && s.Time.Sub(h.seen) < lingers {
		s.Holding = h.reason
	}
	return s
}
