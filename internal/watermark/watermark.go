// Package watermark decides how far event time has come. It has no clock and does no I/O, so every
// node, and every replay of a batch, comes to the same answer.
//
// Event times are Unix nanoseconds.
package watermark

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/messages"
)

// Never is before every event time, and Forever after.
const (
	Never   = math.MinInt64
	Forever = math.MaxInt64
)

// Policy holds the settings of a watermark.
type Policy struct {
	Lateness int64         // how far the watermark stays behind a partition's latest time
	Leap     int64         // how far a time may be ahead of both its neighbours and still count
	Idle     messages.Time // how long a caught-up partition may be silent and still hold the watermark
	Drift    bool          // while all partitions are idle, event time goes on at the pace of batch time
}

// Vouch returns the latest time that two neighbouring records vouch for.
func (p *Policy) Vouch(a, b int64) int64 {
	early, late := min(a, b), max(a, b)
	if late > early+p.Leap {
		return early
	}
	return late
}

// Run sums up consecutive records of one source partition.
type Run struct {
	Origin      engine.Origin
	First, Last int64 // Never if all its records were set aside
	High        int64 // the latest time that neighbours vouch for; Never for a single record
}

// Partition is what is known of a source partition. The zero Origin stands for all records whose
// partition is not known.
type Partition struct {
	Origin     engine.Origin
	Last, High int64         // as in a Run of all its records; Never if it has had none
	Heard      messages.Time // the time of the batch of its last record, or in which it appeared
}

// Progress is a watermark with all that it depends on. It is stored.
//
// Invariant: Mark and High never fall.
type Progress struct {
	Mark       int64 // earlier records are late
	High       int64 // the latest time that counted, in any partition
	Partitions []Partition
}

// Start returns the progress before any batch.
func Start() Progress { return Progress{Mark: Never, High: Never} }

// Equal reports whether nothing differs.
func (s Progress) Equal(other Progress) bool {
	return s.Mark == other.Mark && s.High == other.High && slices.Equal(s.Partitions, other.Partitions)
}

// Batch is what one batch says about a stream.
type Batch struct {
	Time messages.Time              // without the job's own absences, which are no silence
	Runs []Run                      // each partition's in order
	Open []messages.PartitionStatus // the partitions that may still deliver
}

// Step is the outcome of a batch.
type Step struct {
	Progress
	HeldBy engine.Origin // the partition that is furthest behind, unless Idle
	Idle   bool          // no partition holds the watermark
}

// Advance returns the progress after b. It leaves before as it is.
func (p *Policy) Advance(before Progress, b Batch) Step {
	lags := map[engine.Origin]int64{}
	for _, status := range b.Open {
		lags[engine.Origin{Stream: status.Stream, Partition: status.Partition}] += status.Lag
	}
	step := Step{Progress: before, Idle: true}
	step.Partitions = p.follow(before.Partitions, b)
	step.High = p.believe(before.High, step.Partitions)

	// A stream that is behind as a whole has not said which partitions it has, so all that are known stay.
	for _, part := range step.Partitions {
		if lag := lags[engine.Origin{Stream: part.Origin.Stream}]; lag > 0 && part.Origin.Partition != "" {
			lags[part.Origin] += lag
		}
	}
	// Records that have lost their partition stand for all those that they may have come from.
	step.Partitions = p.withoutStaleUnknown(step.Partitions, b.Time)
	lumped := map[string]bool{} // by stream, and under "" for all streams
	for _, part := range step.Partitions {
		if part.Origin != (engine.Origin{}) && part.Origin.Partition != engine.AllPartitions {
			continue
		}
		lumped[part.Origin.Stream] = true
		if part.Origin == (engine.Origin{}) {
			lags[part.Origin] = 0
		}
		for _, status := range b.Open {
			if part.Origin.Stream == "" || part.Origin.Stream == status.Stream {
				lags[part.Origin] += status.Lag
			}
		}
	}
	step.Partitions = slices.DeleteFunc(step.Partitions, func(part Partition) bool {
		_, open := lags[part.Origin]
		return !open
	})
	low := step.High
	for _, part := range step.Partitions {
		idle := lags[part.Origin] == 0 && b.Time-part.Heard >= p.Idle
		hidden := part.Last == Never && (lumped[""] || lumped[part.Origin.Stream]) // its records lost their origin
		if idle || hidden {
			continue
		}
		if step.Idle || part.High < low {
			low, step.HeldBy, step.Idle = part.High, part.Origin, false
		}
	}
	if p.Drift && step.Idle && low != Never && len(step.Partitions) > 0 {
		last := slices.MaxFunc(step.Partitions, func(a, b Partition) int { return cmp.Compare(a.Heard, b.Heard) })
		low += int64(b.Time-last.Heard) * int64(time.Millisecond)
	}
	if low != Never {
		step.Mark = max(step.Mark, low-p.Lateness)
	}
	return step
}

// withoutStaleUnknown drops the partition of the zero Origin once it has been silent for the idle time while
// records of a known origin have come. An earlier program may have left it, and it would hold the watermark
// whenever any source lags.
func (p *Policy) withoutStaleUnknown(parts []Partition, now messages.Time) []Partition {
	i := slices.IndexFunc(parts, func(part Partition) bool { return part.Origin == engine.Origin{} })
	if i < 0 || now-parts[i].Heard < p.Idle {
		return parts
	}
	if slices.ContainsFunc(parts, func(part Partition) bool { return part.Last != Never && part.Heard > parts[i].Heard }) {
		return slices.Delete(parts, i, i+1)
	}
	return parts
}

// follow returns a copy of known with the batch's new partitions and its records.
func (p *Policy) follow(known []Partition, b Batch) []Partition {
	parts, index := slices.Clone(known), make(map[engine.Origin]int, len(known))
	for i, part := range parts {
		index[part.Origin] = i
	}
	find := func(origin engine.Origin) *Partition {
		i, ok := index[origin]
		if !ok {
			i, index[origin] = len(parts), len(parts)
			parts = append(parts, Partition{Origin: origin, Last: Never, High: Never, Heard: b.Time})
		}
		return &parts[i]
	}
	for _, status := range b.Open {
		find(engine.Origin{Stream: status.Stream, Partition: status.Partition})
	}
	for _, run := range b.Runs {
		part := find(run.Origin)
		part.Heard = b.Time
		if run.First == Never {
			continue
		}
		if part.Last != Never {
			part.High = max(part.High, p.Vouch(part.Last, run.First))
		}
		part.Last, part.High = run.Last, max(part.High, run.High)
	}
	return parts
}

// believe returns the latest time that counts. A partition's only record has no neighbour, so it
// counts unless it leaps ahead of the other partitions.
func (p *Policy) believe(high int64, parts []Partition) int64 {
	for _, part := range parts {
		high = max(high, part.High)
	}
	vouched := high
	for i := range parts {
		if part := &parts[i]; part.High == Never && (vouched == Never || part.Last <= vouched+p.Leap) {
			part.High, high = part.Last, max(high, part.Last)
		}
	}
	return high
}
