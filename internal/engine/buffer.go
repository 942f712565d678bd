package engine

import (
	"slices"

	"github.com/millrace/millrace/internal/engine/raw"
)

// Buffer is a partition held in memory. It grows by adding pieces, so nothing is copied twice.
type Buffer struct {
	typ    *raw.Type
	full   []piece
	tail   raw.Slice
	origin Origin // of tail
	n      int    // records in full
	ranks  []rank // of every record; nil unless ranks are carried
}

type piece struct {
	origin  Origin
	records raw.Slice
}

// NewBuffers returns n empty buffers for records of a type.
func NewBuffers(typ *raw.Type, n int) []Buffer { return slices.Repeat([]Buffer{{typ: typ}}, n) }

// Add appends a zero record, and returns it.
func (b *Buffer) Add() raw.Ref {
	if b.tail.Len == b.tail.Cap {
		b.grow(b.origin, 1)
	}
	b.tail.Len++
	return b.tail.Data.Index(b.tail.Len-1, b.typ.Size)
}

// grow begins a piece with room for at least n records.
func (b *Buffer) grow(origin Origin, n int) {
	size := max(min(max(2*b.tail.Len, 8), 2*ChunkSize), n)
	b.Keep(origin, raw.Slice{})
	b.tail = b.typ.Make(size).Emptied()
}

// Append appends a copy of a chunk.
func (b *Buffer) Append(origin Origin, chunk raw.Slice) {
	if origin != b.origin || b.tail.Cap-b.tail.Len < chunk.Len {
		b.grow(origin, chunk.Len)
	}
	b.tail = b.typ.Append(b.tail, chunk)
}

// Keep appends records, which must not change while b is in use.
func (b *Buffer) Keep(origin Origin, records raw.Slice) {
	if b.tail.Len > 0 {
		b.full, b.n = append(b.full, piece{b.origin, b.tail}), b.n+b.tail.Len
	}
	records.Cap = records.Len
	b.tail, b.origin = records, origin
}

// Len returns the number of records.
func (b *Buffer) Len() int { return b.n + b.tail.Len }

// Slice returns the records, which the caller may change only if it owns all that b was given.
func (b *Buffer) Slice() raw.Slice {
	if len(b.full) == 0 {
		return b.typ.Cut(b.tail, 0, b.tail.Len)
	}
	all := b.typ.Make(b.Len()).Emptied()
	for _, p := range b.full {
		all = b.typ.Append(all, p.records)
	}
	return b.typ.Append(all, b.tail)
}

// Scan hands the records on in chunks, each under its origin and rank.
func (b *Buffer) Scan(t *Task, emit Emit) error {
	if b.ranks != nil {
		emit = b.byRank(t, emit)
	}
	for _, p := range b.full {
		t.Origin = p.origin
		if err := EmitAll(t, b.typ, p.records, emit); err != nil {
			return err
		}
	}
	t.Origin = b.origin
	return EmitAll(t, b.typ, b.tail, emit)
}

// byRank returns an emit that cuts b's chunks wherever the rank changes.
func (b *Buffer) byRank(t *Task, emit Emit) Emit {
	ranks := b.ranks
	return func(chunk raw.Slice) error {
		for from, to := 0, 1; from < chunk.Len; to++ {
			if to < chunk.Len && ranks[to] == ranks[from] {
				continue
			}
			t.rank = ranks[from]
			if err := emit(b.typ.Cut(chunk, from, to)); err != nil {
				return err
			}
			from = to
		}
		ranks = ranks[chunk.Len:]
		return nil
	}
}

// stamp gives the records that have no rank yet the rank r.
func (b *Buffer) stamp(r rank) {
	for len(b.ranks) < b.Len() {
		b.ranks = append(b.ranks, r)
	}
}

// absorb moves other's records to the end of b.
func (b *Buffer) absorb(other *Buffer) {
	for _, p := range other.full {
		b.Keep(p.origin, p.records)
	}
	b.Keep(other.origin, other.tail)
	b.ranks = append(b.ranks, other.ranks...)
}
