package monitor

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/millrace/millrace/dstream"
)

type state string

const (
	starting  state = "starting"
	restoring state = "restoring"
	keepingUp state = "ok"
	slowed    state = "slowed"
	stalled   state = "stalled"
	failed    state = "failed"
	stopped   state = "stopped"
)

var states = []state{starting, restoring, keepingUp, slowed, stalled, failed, stopped}

// A job is stalled after stallIntervals without progress, and no sooner than after stallTime.
const (
	stallIntervals = 3
	stallTime      = 5 * time.Second
)

// verdict says whether a job keeps up, and if not, why.
type verdict struct {
	State    state  `json:"state"`
	Summary  string `json:"summary"`
	Detail   string `json:"detail,omitempty"`
	Operator string `json:"operator,omitempty"` // the cause, if it is one
}

func judge(s dstream.Status, t trend) verdict {
	switch {
	case s.Phase == dstream.Ended && s.Err == nil:
		return verdict{stopped, "Stopped", "The job ended without an error.", ""}
	case s.Phase == dstream.Ended && s.Culprit == "":
		return verdict{failed, "Failed", firstLine(s.Err), ""}
	case s.Phase == dstream.Ended:
		return verdict{failed, "Failed in " + s.Culprit, firstLine(s.Err), s.Culprit}
	case s.Phase == dstream.Restoring && s.Durable:
		return verdict{restoring, fmt.Sprintf("Restoring the checkpoint: %.0f%%", 100*s.Restored), "", ""}
	case s.Phase != dstream.Running:
		return verdict{starting, "Starting", "", ""}
	}
	if v, ok := stall(s); ok {
		return v
	}
	if s.Replaying > 0 {
		return verdict{restoring, "Replaying the log", fmt.Sprintf("Batches left: %d.", s.Replaying), ""}
	}
	if t.batches == 0 {
		return verdict{keepingUp, "Running", "Waiting for the first batches.", ""}
	}
	return pace(s, t)
}

func stall(s dstream.Status) (verdict, bool) {
	if at := slices.IndexFunc(s.Operators, func(op dstream.OperatorStatus) bool { return op.Failing }); at >= 0 {
		op := s.Operators[at]
		return verdict{stalled, "Stalled on " + op.Name + ", which keeps failing", firstLine(op.Err), op.Name}, true
	}
	patience := max(stallIntervals*s.Interval, stallTime)
	if !s.BatchStarted.IsZero() {
		took := s.Time.Sub(s.BatchStarted)
		v := verdict{stalled, "Stalled in a batch", fmt.Sprintf("One batch has run for %v, against an interval of %v.", round(took), s.Interval), ""}
		if at := slices.IndexFunc(s.Operators, func(op dstream.OperatorStatus) bool { return op.Running }); at >= 0 {
			v.Summary, v.Operator = "Stalled on "+s.Operators[at].Name, s.Operators[at].Name
		}
		return v, took > patience
	}
	idle := min(s.Time.Sub(s.LastBatch), s.Time.Sub(s.Since))
	v := verdict{stalled, "Stalled between batches", fmt.Sprintf("No batch has begun for %v.", round(idle)), ""}
	if s.Durable {
		v.Summary = "Stalled on the checkpoint's storage"
	}
	return v, idle > patience
}

// pace judges a job whose batches complete.
func pace(s dstream.Status, t trend) verdict {
	duration, delay := t.mean(t.duration), t.mean(t.delay)
	timing := fmt.Sprintf("Batches take %v of the %v interval", round(duration), s.Interval)
	if duration >= s.Interval {
		most := 0
		for i, op := range t.operators {
			if op.share > t.operators[most].share {
				most = i
			}
		}
		name := s.Operators[most].Name
		return verdict{slowed, "Slowed by " + name, fmt.Sprintf("Batches take %v, against an interval of %v, and spend %.0f%% of it there.",
			round(duration), s.Interval, 100*t.operators[most].share), name}
	}
	if s.BudgetLimited {
		return verdict{slowed, "Slowed by the memory budget", fmt.Sprintf("%s, but input waits for room in %s; see WithMemory and WithSpill.",
			timing, humanize.IBytes(uint64(s.Budget))), ""}
	}
	if at := slices.IndexFunc(t.operators, func(op operatorTrend) bool { return op.lagging }); at >= 0 {
		op := s.Operators[at]
		return verdict{slowed, "Slowed by " + op.Name, fmt.Sprintf("%s, but the source's lag has grown to %s.", timing, humanize.Comma(op.Lag)), op.Name}
	}
	if skips := t.mean(t.covered) > s.Interval*3/2; skips || delay > s.Interval {
		if t.checkpoint > s.Interval {
			return verdict{slowed, "Slowed by checkpoints", fmt.Sprintf("%s, but the last checkpoint took %v.", timing, round(t.checkpoint)), ""}
		}
		return verdict{slowed, "Slowed between batches", fmt.Sprintf("%s, but begin every %v and %v late.", timing, round(t.mean(t.covered)), round(delay)), ""}
	}
	return verdict{keepingUp, "Keeping up", timing + ".", ""}
}

// round keeps three digits, and whole seconds from 100 on.
func round(d time.Duration) time.Duration {
	unit := time.Microsecond
	for unit < time.Second && d >= 1000*unit {
		unit *= 10
	}
	return d.Round(unit)
}

func firstLine(err error) string {
	line, _, _ := strings.Cut(errorText(err), "\n")
	return line
}

// maxError is how many bytes of an error's text are kept.
const maxError = 4 << 10

func errorText(err error) string {
	if err == nil {
		return ""
	}
	text := err.Error()
	if len(text) > maxError {
		return text[:maxError] + "…"
	}
	return text
}
