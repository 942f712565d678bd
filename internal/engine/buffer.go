package engine

import (
	"slices"

	"github.com/millrace/millrace/internal/engine/raw"
)

// Buffer is a stored partition. It grows by adding pieces, so nothing is copied twice.
type Buffer struct {
	typ    *raw.Type
	room   *Room // if set, the pieces that it fills may go to a file
	full   []piece
	tail   raw.Slice
	origin Origin // of tail
	n      int    // records in full
	ranks  []rank // of every record; nil unless ranks are carried
}

type piece struct {
	origin  Origin
	records raw.Slice
	spilled *spilled // in place of records
}

func (p piece) load(typ *raw.Type) (raw.Slice, error) {
	if p.spilled == nil {
		return p.records, nil
	}
	records := typ.Make(p.spilled.records)
	return records, p.spilled.read(typ, records)
}

// NewBuffers returns n empty buffers for records of a type, which stay in memory.
func NewBuffers(typ *raw.Type, n int) []Buffer { return slices.Repeat([]Buffer{{typ: typ}}, n) }

// buffers is NewBuffers for records that may go to a file.
func (e *Env) buffers(typ *raw.Type, n int) []Buffer {
	return slices.Repeat([]Buffer{{typ: typ, room: e.Room}}, n)
}

// Add appends a zero record, and returns it. The caller must fill it before it adds another.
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
	filled := b.tail.Len > 0
	b.Keep(origin, raw.Slice{})
	if filled && b.ranks == nil { // ranked records are merged in memory
		last := &b.full[len(b.full)-1]
		*last = b.room.admit(b.typ, *last)
	}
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
		b.full, b.n = append(b.full, piece{origin: b.origin, records: b.tail}), b.n+b.tail.Len
	}
	records.Cap = records.Len
	b.tail, b.origin = records, origin
}

// Len returns the number of records.
func (b *Buffer) Len() int { return b.n + b.tail.Len }

// Slice returns the records of a buffer that stays in memory. The caller may change them only if it owns all
// that b was given.
func (b *Buffer) Slice() raw.Slice {
	all, err := b.load(nil)
	if err != nil {
		panic(err) // only a file can fail
	}
	return all
}

// load is Slice for any buffer. It fails if the slice would not fit in room.
func (b *Buffer) load(room *Room) (raw.Slice, error) {
	if len(b.full) == 0 {
		return b.typ.Cut(b.tail, 0, b.tail.Len), nil
	}
	if err := room.reserve(b.loadedSize()); err != nil {
		return raw.Slice{}, err
	}
	all := b.typ.Make(b.Len()).Emptied()
	for _, p := range b.full {
		if p.spilled == nil {
			all = b.typ.Append(all, p.records)
			continue
		}
		from := all.Len
		all.Len += p.spilled.records
		if err := p.spilled.read(b.typ, b.typ.Cut(all, from, all.Len)); err != nil {
			return raw.Slice{}, err
		}
	}
	return b.typ.Append(all, b.tail), nil
}

// loadedSize returns the bytes that load takes.
func (b *Buffer) loadedSize() int64 {
	size := int64(b.Len()) * int64(b.typ.Size)
	for _, p := range b.full {
		if s := p.spilled; s != nil {
			size += int64(s.size - s.records*int(b.typ.Size))
		}
	}
	return size
}

// Scan hands the records on in chunks, each under its origin and rank.
func (b *Buffer) Scan(t *Task, emit Emit) error {
	if b.ranks != nil {
		emit = b.byRank(t, emit)
	}
	return b.each(func(origin Origin, records raw.Slice) error {
		t.Origin = origin
		return EmitAll(t, b.typ, records, emit)
	})
}

// each calls f with the records of each piece.
func (b *Buffer) each(f func(Origin, raw.Slice) error) error {
	for _, p := range b.full {
		records, err := p.load(b.typ)
		if err == nil {
			err = f(p.origin, records)
		}
		if err != nil {
			return err
		}
	}
	return f(b.origin, b.tail)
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
	b.Keep(Origin{}, raw.Slice{})
	b.full, b.n = append(b.full, other.full...), b.n+other.n
	b.Keep(other.origin, other.tail)
	b.ranks = append(b.ranks, other.ranks...)
}
