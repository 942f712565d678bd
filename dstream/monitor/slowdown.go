package monitor

import (
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/millrace/millrace/dstream"
)

// slowdowns are the ways in which a job whose batches complete can fall short. The first that holds is
// the verdict, so a cause comes before what it leads to.
var slowdowns = []func(dstream.Status, trend) (verdict, bool){
	failingSource, longBatches, someLongBatches, smallBudget, lateBatches, refusingSource, waitingJoin, heldWatermark,
	lateRecords, laggingSource,
}

func timing(s dstream.Status, t trend) string {
	return fmt.Sprintf("Batches take %v of the %v interval", round(t.mean(t.duration)), s.Interval)
}

func failingSource(s dstream.Status, _ trend) (verdict, bool) {
	at := slices.IndexFunc(s.Operators, func(op dstream.OperatorStatus) bool { return op.Failing })
	if at < 0 {
		return verdict{}, false
	}
	op := s.Operators[at]
	return verdict{slowed, "Running without " + op.Name + ", which keeps failing", brief(op.Err), op.Name}, true
}

func longBatches(s dstream.Status, t trend) (verdict, bool) {
	duration := t.mean(t.duration)
	if duration < s.Interval {
		return verdict{}, false
	}
	most := t.busiest()
	name := s.Operators[most].Name
	return verdict{slowed, "Slowed by " + name, fmt.Sprintf("Batches take %v, against an interval of %v, and spend %.0f%% of it there.",
		round(duration), s.Interval, 100*t.operators[most].share), name}, true
}

// someLongBatches finds the few long batches that a mean would hide, and the lateness that they leave behind.
func someLongBatches(s dstream.Status, t trend) (verdict, bool) {
	const tolerated = 5 // up to a fifth of the time may be lost
	if t.overdue-s.Interval > t.covered/tolerated {
		name := s.Operators[halted(s).busiest()].Name
		return verdict{slowed, "Slowed by " + name, fmt.Sprintf("One batch has run for %v, against an interval of %v.", round(t.overdue), s.Interval), name}, true
	}
	leftLate := late(s, t) && t.between <= max(t.overrun, t.covered/tolerated)
	if len(t.slowest.Spent) == 0 || t.overrun <= t.covered/tolerated && !leftLate {
		return verdict{}, false
	}
	most := t.slowest.Spent[0]
	return verdict{slowed, "Slowed by " + most.Name, fmt.Sprintf("A recent batch took %v, against an interval of %v, and spent %.0f%% of it there.",
		round(time.Duration(t.slowest.Duration*float64(time.Second))), s.Interval, 100*most.Duration/t.slowest.Duration), most.Name}, true
}

func smallBudget(s dstream.Status, t trend) (verdict, bool) {
	return verdict{slowed, "Slowed by the memory budget", fmt.Sprintf("%s, but input waits for room in %s; see WithMemory and WithSpill.",
		timing(s, t), humanize.IBytes(uint64(s.Budget))), ""}, s.BudgetLimited && t.batches > 0
}

// late reports whether batches skip ticks or begin more than an interval after them.
func late(s dstream.Status, t trend) bool {
	return t.mean(t.covered) > s.Interval*3/2 || t.mean(t.delay) > s.Interval
}

func lateBatches(s dstream.Status, t trend) (verdict, bool) {
	if t.checkpoint > s.Interval {
		return verdict{slowed, "Slowed by checkpoints", fmt.Sprintf("%s, but the last checkpoint took %v.", timing(s, t), round(t.checkpoint)), ""}, late(s, t)
	}
	return verdict{slowed, "Slowed between batches", fmt.Sprintf("%s, but begin every %v and %v late.",
		timing(s, t), round(t.mean(t.covered)), round(t.mean(t.delay))), ""}, late(s, t)
}

func refusingSource(s dstream.Status, t trend) (verdict, bool) {
	at := slices.IndexFunc(t.operators, func(op operatorTrend) bool { return op.refused > 0 })
	if at < 0 {
		return verdict{}, false
	}
	name := s.Operators[at].Name
	return verdict{slowed, "Refusing input at " + name, fmt.Sprintf("%s, but the job has lately refused %s of the pushes to that source.",
		timing(s, t), humanize.Comma(t.operators[at].refused)), name}, true
}

func waitingJoin(s dstream.Status, _ trend) (verdict, bool) {
	for _, op := range s.Operators {
		if waiting, _ := find(op.Measures, "waiting_for_table"); waiting > 0 {
			return verdict{slowed, "Holding records at " + op.Name, "The join puts nothing out until its table has read its backlog.", op.Name}, true
		}
	}
	return verdict{}, false
}

// heldWatermark finds a partition for which windows have waited a whole trend, while others went ahead.
func heldWatermark(s dstream.Status, t trend) (verdict, bool) {
	for i, op := range s.Operators {
		held := t.operators[i].held
		if held < max(trendSpan, trendBatches*s.Interval) || op.HeldBy == "" {
			continue
		}
		holder, why := op.HeldBy, "though other partitions have later records. No window closes until it does."
		if op.HeldByPartition != "" {
			holder = "partition " + op.HeldByPartition + " of " + holder
		} else if deliversFromBehind(s, t, holder) {
			why = "so no window closes. The source delivers records, but counts as behind; one of your own does until it calls SetLags."
		}
		return verdict{slowed, "Event time waits for " + holder,
			fmt.Sprintf("The watermark of %s has not moved for %v, %s", op.Name, held.Round(time.Second), why), op.HeldBy}, true
	}
	return verdict{}, false
}

func deliversFromBehind(s dstream.Status, t trend, source string) bool {
	at := slices.IndexFunc(s.Operators, func(op dstream.OperatorStatus) bool { return op.Name == source })
	return at >= 0 && s.Operators[at].Lag > 0 && t.operators[at].rate > 0
}

// lateRecords finds a watermark that has left the records behind, as after one with a time far ahead.
func lateRecords(s dstream.Status, t trend) (verdict, bool) {
	const fewest = 10 // in a quiet stream, a straggler or two can be the majority
	at := slices.IndexFunc(t.operators, func(op operatorTrend) bool { return op.late >= fewest })
	if at < 0 {
		return verdict{}, false
	}
	name := s.Operators[at].Name
	return verdict{slowed, "Most records are late at " + name, fmt.Sprintf("%s recent records were behind the watermark, and were set aside. "+
		"A record with a time far ahead may have moved it; see WithMaxAhead and WithLateness.", humanize.Comma(t.operators[at].late)), name}, true
}

func laggingSource(s dstream.Status, t trend) (verdict, bool) {
	for i, op := range s.Operators {
		switch {
		case t.operators[i].silent:
			return verdict{slowed, "Waiting for " + op.Name, timing(s, t) + ", but the source is behind and delivers nothing.", op.Name}, true
		case t.operators[i].lagging:
			return verdict{slowed, "Slowed by " + op.Name, fmt.Sprintf("%s, but the source's lag has grown to %s.", timing(s, t), humanize.Comma(op.Lag)), op.Name}, true
		}
	}
	return verdict{}, false
}
