package program

import (
	"hash/crc32"
	"time"

	"github.com/millrace/millrace/dstream"
)

// Row is the record of every stream between two operators. Each further type of record would be
// compiled once more, so an operator that gives another type maps it back to this one.
type Row = dstream.Pair[string, Value]

// Value carries what a fault could change.
type Value struct {
	N uint64  // an input's id, and later a hash of all that went into the row
	P uint64  // what N is multiplied by when this value is chained to another
	F float64 // its sums round differently in each order; 0 in a portable program
	T int64   // the event time in Unix milliseconds; 0 if there is none yet, and negative if unusable
}

// Keys are those of the input.
var Keys = []string{"a", "b", "c", "d", "e", "a key too long to be packed"}

const base = 1_000_003

// NewRow returns a row that stands for n alone.
func NewRow(key string, n uint64) Row { return dstream.KV(key, Value{N: n, P: base}) }

// sum is associative and commutative, but for the rounding of F.
func sum(a, b Value) Value { return Value{a.N + b.N, a.P + b.P, a.F + b.F, max(a.T, b.T)} }

// subtract undoes sum, for values with no time.
func subtract(a, b Value) Value { return Value{a.N - b.N, a.P - b.P, a.F - b.F, 0} }

// chain is associative, and gives another result for each order.
func chain(a, b Value) Value {
	return Value{a.N*(b.P|1) + b.N, (a.P | 1) * (b.P | 1), a.F + b.F, max(a.T, b.T)}
}

// next is the state after a record. It depends on the order of all records so far.
func next(state, v Value) Value { return Value{state.N*base + v.N + 1, base, state.F + v.F, v.T} }

// moment is a value that stands for a time.
func moment(t time.Time) Value {
	return Value{N: uint64(t.UnixMilli() / 100), P: base, T: t.UnixMilli()}
}

func fold(values []Value, merge func(a, b Value) Value) (all Value) {
	for _, v := range values {
		all = merge(all, v)
	}
	return all
}

// onRows makes a merge of values one of rows.
func onRows(merge func(a, b Value) Value) func(a, b Row) Row {
	return func(a, b Row) Row { return dstream.KV(min(a.Key, b.Key), merge(a.Value, b.Value)) }
}

func key(r Row) string { return r.Key }

// label is a text that several rows share, and labelled a row that stands for it.
func label(r Row) string { return r.Key + string(rune('0'+r.Value.N%3)) }

func labelled(text string) Row {
	return NewRow(text[:len(text)-1], uint64(crc32.ChecksumIEEE([]byte(text))))
}

func eventTime(r Row) time.Time {
	if r.Value.T <= 0 {
		return time.Time{}
	}
	return time.UnixMilli(r.Value.T)
}

func keep(r Row) bool        { return r.Value.N%4 != 0 }
func scramble(v Value) Value { return next(v, Value{T: v.T}) }
func scrambled(r Row) Row    { return dstream.KV(r.Key, scramble(r.Value)) }

// picky panics on the rows that keep drops, and lettered gives them back.
func picky(r Row) Row {
	if !keep(r) {
		panic("unwanted")
	}
	return scrambled(r)
}

func lettered(l dstream.Letter[Row]) Row { return l.Record }

// spread and spreadRow give up to two records for one.
func spread(v Value) []Value { return []Value{v, scramble(v)}[:v.N%3] }
func spreadRow(r Row) []Row  { return appendSpread(nil, r) }

func appendSpread(dst []Row, r Row) []Row {
	return append(dst, []Row{r, dstream.KV(Keys[r.Value.N%5], r.Value)}[:r.Value.N%3]...)
}

// These map the results of other types back to rows.
type optional = dstream.Optional[Value]

func counted(p dstream.Pair[string, int]) Row { return NewRow(p.Key, uint64(p.Value)) }
func total(n int) Row                         { return NewRow(Keys[0], uint64(n)) }

func inner(j dstream.Joined[Value, Value]) Value         { return chain(j.Left, j.Right) }
func leftOuter(j dstream.Joined[Value, optional]) Value  { return chain(j.Left, j.Right.Value) }
func rightOuter(j dstream.Joined[optional, Value]) Value { return chain(j.Left.Value, j.Right) }
func fullOuter(j dstream.Joined[optional, optional]) Value {
	return chain(j.Left.Value, j.Right.Value)
}

func cogrouped(merge func(a, b Value) Value) func(dstream.Joined[[]Value, []Value]) Value {
	return func(j dstream.Joined[[]Value, []Value]) Value {
		return chain(fold(j.Left, merge), fold(j.Right, merge))
	}
}

func grouped(merge func(a, b Value) Value) func([]Value) Value {
	return func(values []Value) Value { return fold(values, merge) }
}

func glommed(rows []Row) Row {
	all := NewRow(Keys[len(rows)%len(Keys)], 0)
	for _, r := range rows {
		all.Value = chain(all.Value, r.Value)
	}
	return all
}
