package dstream

import (
	"math"

	"github.com/millrace/millrace/internal/lines"
	"github.com/millrace/millrace/internal/operator/source"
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

func defaultSourceSettings() sourceSettings {
	return sourceSettings{maxRate: math.Inf(1), maxLine: lines.DefaultMaxLine}
}

// with returns the settings after options.
func (s sourceSettings) with(options []SourceOption) source.Settings {
	for _, option := range options {
		option(&s)
	}
	return source.Settings{MaxRate: s.maxRate, MaxLine: s.maxLine}
}

func settingsOf(options []SourceOption) source.Settings { return defaultSourceSettings().with(options) }
