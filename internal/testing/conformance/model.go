package conformance

import (
	"fmt"
	"slices"

	"github.com/millrace/millrace/internal/fault"
)

// Verdict is the model's answer to a case, and the ways in which Spark's may differ from it.
type Verdict struct {
	Answer
	// Quirk says that a window with an inverse has gaps, or has dropped a key that it still holds.
	Quirk bool
	// NeedsCheckpoint says that the program does something that Spark checks against its checkpoints.
	NeedsCheckpoint bool
}

// model evaluates a case on one goroutine, with whole slices, recomputing every window.
type model struct {
	Verdict
	c Case
}

// history is all the batches of a stream. Its records are strings, int64s, pairs or rows for JSON.
type history struct {
	slide   int64
	batches [][]any // batches[i] has the time (i+1) * slide
	parts   int     // as of the last repartition
}

// Model returns the case's answer, worked out without the engine. The error is that of a malformed case.
func (c Case) Model() (Verdict, error) {
	m := &model{c: c}
	err := fault.Catch(c.Name, func() error {
		h := m.pipeline(Branch{"a", c.Pipeline})
		if m.Refused = m.Refused || c.NoOutput; m.Refused {
			return nil
		}
		m.Batches = map[int][]string{}
		op, sliced := c.slice()
		for i, records := range h.batches {
			if t := h.time(i); !sliced || t >= op.FromMS/h.slide*h.slide && t <= op.ToMS {
				m.Batches[int(t/c.BatchMS)] = each(records, text[any])
			}
		}
		return nil
	})
	return m.Verdict, err
}

func (h history) time(i int) int64 { return int64(i+1) * h.slide }

// each returns the history of what f makes of each batch, in order.
func (h history) each(f func(i int, records []any) []any) history {
	out := history{slide: h.slide, parts: h.parts}
	for i, records := range h.batches {
		out.batches = append(out.batches, f(i, records))
	}
	return out
}

func boxed[T any](records []T) []any { return each(records, func(v T) any { return v }) }

func unboxed[T any](records []any) []T { return each(records, func(v any) T { return v.(T) }) }

func (m *model) input(name string) history {
	h := history{slide: m.c.BatchMS, batches: make([][]any, m.c.Batches), parts: 1}
	switch in := m.c.Inputs[name]; in.Type {
	case "str":
		copy(h.batches, each(batchesOf[string](in), boxed))
	case "int":
		copy(h.batches, each(batchesOf[int64](in), boxed))
	case "pair":
		copy(h.batches, each(each(batchesOf[Entry](in), pairsOf), boxed))
	default:
		panic(fmt.Errorf("input %q has the unknown type %q", name, in.Type))
	}
	return h
}

func (m *model) pipeline(branch Branch) history {
	h := m.input(branch.Input)
	for _, op := range branch.Pipeline {
		if m.Refused {
			break
		}
		h = m.apply(h, op)
	}
	return h
}

func (m *model) apply(h history, op Op) history {
	switch op.Op {
	case "cache", "slice":
		return h
	case "checkpoint":
		m.NeedsCheckpoint = true
		return h
	case "repartition":
		h.parts, m.Refused = op.N, op.N < 1
		return h
	case "window", "groupByKeyAndWindow", "reduceByWindow", "reduceByKeyAndWindow", "countByWindow", "countByValueAndWindow":
		return m.windowed(h, op)
	case "updateStateByKey":
		m.keepsState()
		return updateStates(h, op)
	case "mapWithState":
		m.keepsState()
		m.Refused = op.sweep(h.slide)%h.slide != 0
		return mapStates(h, op)
	}
	if op.With == nil {
		return h.each(func(i int, records []any) []any { return applyToBatch(op, records, h.time(i), h.parts) })
	}
	other := m.pipeline(*op.With)
	if m.Refused = m.Refused || other.slide != h.slide; m.Refused {
		return h
	}
	return h.each(func(i int, records []any) []any { return combineBatches(op, records, other.batches[i]) })
}

func (m *model) keepsState() { m.NeedsCheckpoint = m.NeedsCheckpoint || m.c.NoCheckpointDir }

func (m *model) windowed(parent history, op Op) history {
	h := history{slide: op.slide(parent.slide), parts: parent.parts}
	if min(op.WindowMS, h.slide) <= 0 || op.WindowMS%parent.slide != 0 || h.slide%parent.slide != 0 {
		m.Refused = true
		return parent
	}
	for t := h.slide; t <= int64(m.c.Batches)*m.c.BatchMS; t += h.slide {
		h.batches = append(h.batches, slices.Concat(parent.batches[max(t-op.WindowMS, 0)/parent.slide:t/parent.slide]...))
	}
	inverted := op.Inverse != "" || op.Op == "countByWindow" || op.Op == "countByValueAndWindow"
	if inverted {
		m.keepsState()
		m.Quirk = m.Quirk || h.slide > op.WindowMS
	}
	whole := op
	whole.Op = map[string]string{
		"groupByKeyAndWindow": "groupByKey", "reduceByWindow": "reduce", "reduceByKeyAndWindow": "reduceByKey",
		"countByWindow": "count", "countByValueAndWindow": "countByValue",
	}[op.Op]
	switch {
	case op.Op == "window":
		return h
	case !inverted || op.Op == "countByValueAndWindow":
		return m.apply(h, whole)
	case op.Op == "reduceByKeyAndWindow":
		return m.keepDepartedKeys(m.apply(h, whole), function[func(pair) bool](op.Filter))
	}
	begun := false
	return h.each(func(_ int, records []any) []any {
		if len(records) == 0 && begun {
			return []any{int64(0)}
		}
		if begun = len(records) > 0; !begun {
			return nil
		}
		return applyToBatch(whole, records, 0, 1)
	})
}

// keepDepartedKeys adds to each window, as zero, the keys that the one before it had, and filters it.
func (m *model) keepDepartedKeys(h history, keep func(pair) bool) history {
	var last []pair
	return h.each(func(_ int, records []any) []any {
		now := unboxed[pair](records)
		held := byKey(now)
		for _, p := range last {
			if held[p.Key] == nil {
				now = append(now, pair{Key: p.Key})
			}
		}
		last = slices.DeleteFunc(now, func(p pair) bool {
			drop := keep != nil && !keep(p)
			m.Quirk = m.Quirk || drop && held[p.Key] != nil
			return drop
		})
		return boxed(last)
	})
}
