package conformance

import (
	"maps"
	"slices"
)

func initialStates(op Op) map[string]int64 {
	states := map[string]int64{}
	for _, e := range op.Initial {
		states[e.Key] = e.Value
	}
	return states
}

func listed(states map[string]int64) []any {
	return each(slices.Sorted(maps.Keys(states)), func(key string) any { return pair{Key: key, Value: states[key]} })
}

func updateStates(h history, op Op) history {
	f, states := function[updater](op.Fn), initialStates(op)
	return h.each(func(_ int, records []any) []any {
		values, next := byKey(unboxed[pair](records)), map[string]int64{}
		for _, key := range keysOfBoth(states, values) {
			old, exists := states[key]
			if state, keep := f(values[key], old, exists); keep {
				next[key] = state
			}
		}
		states = next
		return listed(states)
	})
}

func mapStates(h history, op Op) history {
	f, states, seen := function[stepper](op.Fn), initialStates(op), map[string]int64{}
	for key := range states {
		seen[key] = h.slide
	}
	return h.each(func(i int, records []any) (out []any) {
		now := h.time(i)
		for _, p := range unboxed[pair](records) {
			old, exists := states[p.Key]
			next := f(p.Value, old, exists)
			if seen[p.Key] = now; next.remove {
				delete(states, p.Key)
			} else if next.update {
				states[p.Key] = next.state
			}
			if next.emits {
				out = append(out, pair{Key: p.Key, Value: next.state})
			}
		}
		for _, key := range slices.Sorted(maps.Keys(states)) {
			if op.TimeoutMS > 0 && now%op.sweep(h.slide) == 0 && seen[key] < now-op.TimeoutMS {
				out = append(out, pair{Key: key + "!", Value: states[key]})
				delete(states, key)
			}
		}
		if op.Snapshots {
			return listed(states)
		}
		return out
	})
}
