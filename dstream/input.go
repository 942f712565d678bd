package dstream

import (
	"math"

	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/lines"
)

// SourceOption is a setting of a source. A bad value is reported by Start.
type SourceOption func(*sourceSettings)

type sourceSettings struct {
	maxRate float64
	maxLine int
}

// WithMaxRate caps a source at so many records a second, on average and on each node; at the cap it waits.
// By default there is none.
func WithMaxRate(perSecond float64) SourceOption {
	return func(s *sourceSettings) { s.maxRate = perSecond }
}

// WithMaxLine sets the longest line, in bytes, that a text source keeps; by default 16 MiB. A longer one
// is skipped without being held, logged, and counted in Stats.Rejected.
func WithMaxLine(bytes int) SourceOption { return func(s *sourceSettings) { s.maxLine = bytes } }

func newSourceSettings(options []SourceOption) sourceSettings {
	s := sourceSettings{maxRate: math.Inf(1), maxLine: lines.DefaultMaxLine}
	for _, option := range options {
		option(&s)
	}
	return s
}

// newInput adds an input stream with the given settings.
func newInput[T any](c *Context, spec graph.InputSpec[T], s sourceSettings) *DStream[T] {
	if !math.IsInf(s.maxRate, 1) {
		spec.MaxRate = s.maxRate
	}
	out := wrap(graph.NewInput(c.graph(), spec))
	if valid := s.maxRate > 0; !valid {
		out.node().Faultf("WithMaxRate(%v): use a positive number of records a second", s.maxRate)
	}
	if s.maxLine <= 0 {
		out.node().Faultf("WithMaxLine(%d): use a positive number of bytes", s.maxLine)
	}
	return out
}

// lineOptions returns the options of a reader that counts and logs the lines it skips.
func (s sourceSettings) lineOptions(n *graph.Node) lines.Options {
	return lines.Options{MaxLine: s.maxLine, Skipped: func(size int64) {
		n.Counters.Rejected.Add(1)
		n.Graph.Logger.Warn("skipped a line over the limit; see WithMaxLine", "stream", n.Op.Name, "bytes", size, "limit", s.maxLine)
	}}
}
