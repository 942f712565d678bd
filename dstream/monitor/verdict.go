package monitor

import (
	"fmt"
	"slices"
	"time"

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
		return verdict{failed, "Failed", brief(s.Err), ""}
	case s.Phase == dstream.Ended:
		return verdict{failed, "Failed in " + s.Culprit, brief(s.Err), s.Culprit}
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
	for _, check := range slowdowns {
		if v, ok := check(s, t); ok {
			return v
		}
	}
	switch {
	case t.batches == 0:
		return verdict{keepingUp, "Running", "Waiting for the first batches.", ""}
	case s.Holding != "":
		return verdict{keepingUp, "Running, with input held back", timing(s, t) + ".", ""}
	}
	return verdict{keepingUp, "Keeping up", timing(s, t) + ".", ""}
}

// flows reports whether records pass through a job that has this verdict.
func (v verdict) flows(s dstream.Status) bool {
	return s.Phase == dstream.Running && v.State != stalled
}

// blocker returns a failing operator that keeps all records from flowing. A source does so only if no
// other delivers, or in a replay, which has to read it again.
func blocker(s dstream.Status) (dstream.OperatorStatus, bool) {
	delivering := slices.ContainsFunc(s.Operators, func(op dstream.OperatorStatus) bool { return op.Source && !op.Failing && !op.Finished })
	for _, op := range slices.Backward(s.Operators) {
		if op.Failing && (!op.Source || !delivering || s.Replaying > 0) {
			return op, true
		}
	}
	return dstream.OperatorStatus{}, false
}

func stall(s dstream.Status) (verdict, bool) {
	if op, ok := blocker(s); ok {
		return verdict{stalled, "Stalled on " + op.Name + ", which keeps failing", brief(op.Err), op.Name}, true
	}
	patience := max(stallIntervals*s.Interval, stallTime)
	if !s.BatchStarted.IsZero() {
		took := s.Time.Sub(s.BatchStarted)
		v := verdict{stalled, "Stalled in a batch", fmt.Sprintf("One batch has run for %v, against an interval of %v.", round(took), s.Interval), ""}
		if op := s.Operators[halted(s).busiest()]; op.SpentInBatch >= took/3 {
			v.Summary, v.Operator = "Stalled on "+op.Name, op.Name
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
