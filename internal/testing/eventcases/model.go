package eventcases

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

const never = math.MinInt64

// modelSide is one input as of the end of a batch. It forgets nothing.
type modelSide struct {
	accepted, fresh []Event // all so far, and those of this batch
	before, mark    int64   // the watermark
}

// take returns the ids of the late records.
func (s *modelSide) take(batch []Event, lateness int64) (late []int) {
	s.before, s.fresh = s.mark, nil
	for _, e := range batch {
		if e.At < s.before {
			late = append(late, e.ID)
		} else {
			s.accepted, s.fresh, s.mark = append(s.accepted, e), append(s.fresh, e), max(s.mark, e.At-lateness)
		}
	}
	return late
}

// Model returns what the case must put out. It works each batch out from all the input so far.
func (c Case) Model() (out Outcome) {
	left, right := &modelSide{mark: never}, &modelSide{mark: never}
	passed, timers := map[string]int64{}, map[string]modelTimer{}
	for n, batch := range c.Left {
		late := left.take(batch, c.Lateness)
		var rows []string
		switch c.Op {
		case "windows":
			rows = c.modelWindows(left)
		case "dedupe":
			rows = c.modelDedupe(left, passed)
		case "timers":
			rows = c.modelTimers(left, timers)
		default:
			late = append(late, right.take(c.Right[n], c.Lateness)...)
			rows = c.modelJoin(left, right)
		}
		slices.Sort(rows)
		slices.Sort(late)
		out.Rows, out.Late = append(out.Rows, rows), append(out.Late, late)
	}
	return out
}

type window struct {
	key        string
	start, end int64
}

func (c Case) modelWindows(s *modelSide) (rows []string) {
	members := c.sessions(s.accepted)
	if c.Gap == 0 {
		members = c.fixed(s.accepted)
	}
	for w, ids := range members {
		changed := slices.ContainsFunc(s.fresh, func(e Event) bool { return slices.Contains(ids, e.ID) })
		if c.Gap > 0 { // a session is shown from when the watermark reaches its start
			changed = w.start <= s.mark && (changed || w.start > s.before)
		}
		closed := w.end <= s.mark
		if closed && w.end > s.before || !closed && changed && c.Updates {
			rows = append(rows, windowRow(w.key, w.start, w.end, ids, closed))
		}
	}
	return rows
}

func (c Case) fixed(events []Event) map[window][]int {
	members := map[window][]int{}
	for _, e := range events {
		for start := e.At - c.Size + 1; start <= e.At; start++ {
			if w := (window{e.Key, start, start + c.Size}); (start-c.Offset)%c.Slide == 0 {
				members[w] = append(members[w], e.ID)
			}
		}
	}
	return members
}

func (c Case) sessions(events []Event) map[window][]int {
	members := map[window][]int{}
	events = slices.SortedFunc(slices.Values(events), func(a, b Event) int { return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.At, b.At)) })
	var w window
	var ids []int
	for _, e := range events {
		if e.Key == w.key && e.At < w.end {
			delete(members, w)
		} else {
			w, ids = window{key: e.Key, start: e.At}, nil
		}
		w.end, ids = e.At+c.Gap, append(ids, e.ID)
		members[w] = ids
	}
	return members
}

func (c Case) modelDedupe(s *modelSide, passed map[string]int64) (rows []string) {
	for _, e := range s.fresh {
		if last, ok := passed[e.Key]; !ok || e.At >= last+c.Gap {
			passed[e.Key], rows = e.At, append(rows, label(e))
		}
	}
	return rows
}

type modelTimer struct{ at, records int64 }

func (c Case) modelTimers(s *modelSide, timers map[string]modelTimer) (rows []string) {
	for _, e := range s.fresh {
		timers[e.Key] = modelTimer{e.At + c.Gap, timers[e.Key].records + 1}
	}
	for key, timer := range timers {
		if timer.at <= s.mark {
			rows = append(rows, fmt.Sprint(key, " ", timer.at, " ", timer.records))
			delete(timers, key)
		}
	}
	return rows
}

func (c Case) modelJoin(left, right *modelSide) (rows []string) {
	matched := map[int]bool{}
	for _, l := range left.accepted {
		for _, r := range right.accepted {
			if l.Key != r.Key || r.At < l.At+c.From || r.At > l.At+c.To {
				continue
			}
			matched[l.ID], matched[r.ID] = true, true
			if slices.Contains(left.fresh, l) || slices.Contains(right.fresh, r) {
				rows = append(rows, label(l)+" "+label(r))
			}
		}
	}
	unmatched := func(s *modelSide, reach int64, format string) {
		for _, e := range s.accepted {
			wasDue := e.At+reach < min(left.before, right.before) && !slices.Contains(s.fresh, e)
			if !matched[e.ID] && e.At+reach < min(left.mark, right.mark) && !wasDue {
				rows = append(rows, fmt.Sprintf(format, e.ID))
			}
		}
	}
	if c.keepsLeft() {
		unmatched(left, c.To, "%d -")
	}
	if c.keepsRight() {
		unmatched(right, -c.From, "- %d")
	}
	return rows
}
