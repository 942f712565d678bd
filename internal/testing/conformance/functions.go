package conformance

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace/millrace/dstream"
)

type (
	pair    = dstream.Pair[string, int64]
	reducer = func(a, b int64) int64
	updater = func(values []int64, state int64, exists bool) (int64, bool)
	// stepper is a mapWithState function for one record.
	stepper = func(value, state int64, exists bool) step
)

// step is what a stepper does.
type step struct {
	state                 int64
	update, remove, emits bool
}

var functions = map[string]any{
	"upper":    func(s string) string { return strings.Map(upperASCII, s) },
	"len":      func(s string) int64 { return int64(len(s)) },
	"pair_one": func(s string) pair { return pair{Key: s, Value: 1} },
	"neg":      func(x int64) int64 { return -x },
	"mod3":     func(x int64) int64 { return x % 3 },
	"abs1":     func(x int64) int64 { return max(x, -x) + 1 },
	"decimal":  decimal,
	"key_mod3": func(x int64) pair { return dstream.KV(decimal(x%3), x) },
	"key":      func(p pair) string { return p.Key },
	"value":    func(p pair) int64 { return p.Value },
	"swap":     func(p pair) pair { return dstream.KV(decimal(p.Value), int64(len(p.Key))) },

	"words":      func(s string) []string { return strings.FieldsFunc(s, func(r rune) bool { return r == ' ' }) },
	"run":        func(x int64) []int64 { return []int64{x, x + 1}[:max(x, -x)%3] },
	"with_total": func(p pair) []pair { return []pair{p, dstream.KV("*", p.Value)} },

	"short":          func(s string) bool { return len(s) <= 3 },
	"even":           func(x int64) bool { return x%2 == 0 },
	"positive":       func(x int64) bool { return x > 0 },
	"key_short":      func(p pair) bool { return len(p.Key) <= 3 },
	"value_nonzero":  func(p pair) bool { return p.Value != 0 },
	"value_positive": func(p pair) bool { return p.Value > 0 },

	"sum": add,
	"sub": func(a, b int64) int64 { return a - b },
	"xor": func(a, b int64) int64 { return a ^ b },
	"min": func(a, b int64) int64 { return min(a, b) },
	"max": func(a, b int64) int64 { return max(a, b) },

	"total": func(values []int64, state int64, _ bool) (int64, bool) { return state + sum(values), true },
	"total_while_positive": func(values []int64, state int64, _ bool) (int64, bool) {
		return state + sum(values), state+sum(values) > 0
	},
	"idle_age": func(values []int64, state int64, _ bool) (int64, bool) {
		if len(values) > 0 {
			return 0, true
		}
		return state + 1, state+1 < 3
	},

	"running_sum": func(value, state int64, _ bool) step { return step{state: state + value, update: true, emits: true} },
	"count_to_3": func(_, state int64, _ bool) step {
		return step{state: state + 1, update: state+1 < 3, remove: state+1 >= 3, emits: true}
	},
	"first_seen": func(_, _ int64, exists bool) step { return step{state: 1, update: !exists, emits: !exists} },
}

// function returns the named function, or nil for no name.
func function[F any](name string) F {
	f, ok := functions[name].(F)
	if !ok && name != "" {
		panic(fmt.Errorf("there is no %T called %q", f, name))
	}
	return f
}

func upperASCII(r rune) rune {
	if 'a' <= r && r <= 'z' {
		return r - 'a' + 'A'
	}
	return r
}

func decimal(x int64) string { return strconv.FormatInt(x, 10) }

func add(a, b int64) int64 { return a + b }

func sum(values []int64) (total int64) {
	for _, v := range values {
		total += v
	}
	return total
}

func weigh(values []int64) int64 { return 100*int64(len(values)) + sum(values) }

func weighBoth(left, right []int64) int64 { return 7*weigh(left) + weigh(right) }

// sorted returns a sorted copy that is not nil, since JSON would make that null.
func sorted(values []int64) []int64 {
	values = append([]int64{}, values...)
	slices.Sort(values)
	return values
}

// joinedRow is the result of a join or cogroup that is not weighed.
func joinedRow(op Op, key string, left, right []int64) []any {
	side := func(values []int64) any {
		switch {
		case op.Op == "cogroup":
			return sorted(values)
		case len(values) == 0:
			return nil
		}
		return values[0]
	}
	return []any{key, []any{side(left), side(right)}}
}
