package conformance

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
)

func call(name string, record any) reflect.Value {
	return reflect.ValueOf(functions[name]).Call([]reflect.Value{reflect.ValueOf(record)})[0]
}

func flatMapped(records []any, f func(any) []any) []any { return slices.Concat(each(records, f)...) }

func filtered(records []any, keep func(any) bool) []any {
	return slices.DeleteFunc(slices.Clone(records), func(v any) bool { return !keep(v) })
}

func distinct(records []any) []any {
	seen := map[any]bool{}
	return filtered(records, func(v any) bool {
		defer func() { seen[v] = true }()
		return !seen[v]
	})
}

func byKey(pairs []pair) map[string][]int64 {
	values := map[string][]int64{}
	for _, p := range pairs {
		values[p.Key] = append(values[p.Key], p.Value)
	}
	return values
}

func keysOfBoth[A, B any](a map[string]A, b map[string]B) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

// perKey pairs each key with what f makes of its values.
func perKey(records []any, f func([]int64) int64) []any {
	results := map[string]int64{}
	for key, values := range byKey(unboxed[pair](records)) {
		results[key] = f(values)
	}
	return listed(results)
}

func reduced(values []int64, name string) int64 {
	result := values[0]
	for _, v := range values[1:] {
		result = function[reducer](name)(result, v)
	}
	return result
}

func cut(records []any, n int) [][]any {
	parts := make([][]any, n)
	for i, v := range records {
		parts[i*n/len(records)] = append(parts[i*n/len(records)], v)
	}
	return parts
}

// applyToBatch evaluates an op that looks at one batch, of the given time and number of partitions.
func applyToBatch(op Op, records []any, time int64, parts int) []any {
	switch op.Op {
	case "map":
		return each(records, func(v any) any { return call(op.Fn, v).Interface() })
	case "flatMap", "mapPartitions":
		if op.Fn == "size" {
			return each(cut(records, parts), func(part []any) any { return int64(len(part)) })
		}
		return flatMapped(records, func(v any) (out []any) {
			for _, result := range call(op.Fn, v).Seq2() {
				out = append(out, result.Interface())
			}
			return out
		})
	case "filter":
		return filtered(records, func(v any) bool { return call(op.Fn, v).Bool() })
	case "glom":
		if op.Then == "flatten" {
			return records
		}
		return each(cut(records, parts), func(part []any) any { return sorted(unboxed[int64](part)) })
	case "count":
		return []any{int64(len(records))}
	case "countByValue":
		return countValues(op, records)
	case "reduce":
		if len(records) == 0 {
			return nil
		}
		return []any{reduced(unboxed[int64](records), op.Fn)}
	case "transform":
		return transformBatch(op, records, time)
	}
	return applyToPairs(op, records)
}

func countValues(op Op, records []any) []any {
	counts := map[any]int{}
	for _, v := range records {
		counts[v]++
	}
	return each(distinct(records), func(v any) any {
		if _, isString := v.(string); isString || op.Then == "decimal_key" {
			return pair{Key: fmt.Sprint(v), Value: int64(counts[v])}
		}
		return countedRow(v, counts[v])
	})
}

func applyToPairs(op Op, records []any) (out []any) {
	switch op.Op {
	case "mapValues":
		return each(unboxed[pair](records), func(p pair) any { return pair{Key: p.Key, Value: call(op.Fn, p.Value).Int()} })
	case "flatMapValues":
		for _, p := range unboxed[pair](records) {
			for _, v := range function[func(int64) []int64](op.Fn)(p.Value) {
				out = append(out, pair{Key: p.Key, Value: v})
			}
		}
		return out
	case "reduceByKey":
		return perKey(records, func(values []int64) int64 { return reduced(values, op.Fn) })
	case "combineByKey":
		return perKey(records, func(values []int64) int64 { return 2 * sum(values) })
	case "groupByKey":
		if op.Then == "weigh" {
			return perKey(records, weigh)
		}
		for key, values := range byKey(unboxed[pair](records)) {
			out = append(out, []any{key, sorted(values)})
		}
		return out
	}
	panic(fmt.Errorf("unknown op %q", op.Op))
}

func transformBatch(op Op, records []any, time int64) (out []any) {
	switch op.Fn {
	case "distinct":
		return distinct(records)
	case "add_time":
		return each(unboxed[int64](records), func(x int64) any { return x + time })
	case "sort_zipWithIndex":
		for i, s := range slices.Sorted(slices.Values(unboxed[string](records))) {
			out = append(out, pair{Key: s, Value: int64(i)})
		}
		return out
	case "sortByKey":
		return slices.SortedStableFunc(slices.Values(records), func(a, b any) int { return cmp.Compare(a.(pair).Key, b.(pair).Key) })
	case "sortByKey_desc":
		return slices.SortedStableFunc(slices.Values(records), func(a, b any) int { return cmp.Compare(b.(pair).Key, a.(pair).Key) })
	case "aggregateByKey":
		return perKey(records, func(values []int64) int64 { return int64(len(values)) })
	case "foldByKey":
		return perKey(records, sum)
	case "join_static":
		return combineBatches(Op{Op: "join", Then: "weigh"}, records, boxed(pairsOf(op.Table)))
	}
	panic(fmt.Errorf("unknown transform %q", op.Fn))
}

// combineBatches evaluates an op on the batches of two streams.
func combineBatches(op Op, a, b []any) (out []any) {
	switch {
	case op.Op == "union":
		return slices.Concat(a, b)
	case op.Fn == "intersection":
		return filtered(distinct(a), func(v any) bool { return slices.Contains(b, v) })
	}
	left, right := byKey(unboxed[pair](a)), byKey(unboxed[pair](b))
	if op.Fn == "subtractByKey" {
		return filtered(a, func(v any) bool { return right[v.(pair).Key] == nil })
	}
	for _, key := range keysOfBoth(left, right) {
		for _, l := range sides(op, left[key], "rightOuterJoin") {
			for _, r := range sides(op, right[key], "leftOuterJoin") {
				if op.Then == "weigh" {
					out = append(out, pair{Key: key, Value: weighBoth(l, r)})
				} else {
					out = append(out, joinedRow(op, key, l, r))
				}
			}
		}
	}
	return out
}

// sides returns what one side of a join has to offer for a key. outer is the join in which it may be missing.
func sides(op Op, values []int64, outer string) [][]int64 {
	if op.Op == "cogroup" || len(values) == 0 && (op.Op == outer || op.Op == "fullOuterJoin") {
		return [][]int64{values}
	}
	return each(values, single)
}
