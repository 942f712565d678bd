package collection

import (
	"fmt"

	"github.com/millrace/millrace/internal/engine/raw"
)

// The entries of an owner's list have consecutive positions, from the one that its head has.

// Append adds a value to the end of the owner's list.
func (s *Scope) Append(spec *Spec, value raw.Ref) {
	p := s.partOf(spec)
	h, _ := p.heads.Insert(s.key)
	head := p.heads.Edit(h)
	position := *raw.At[int64](p.first.In(head)) + *length(head)
	*length(head)++
	i, _ := p.entries.Insert(p.keyOf(raw.RefOf(&position)))
	p.write(i, value)
	p.renew(i, true)
}

// nth returns the index of entry n of the owner's list. Like a slice, it panics if there is none.
func (p *part) nth(n int) int {
	if count := p.scope.Len(p.Spec); n < 0 || n >= count {
		panic(fmt.Sprintf("the %v has %d entries for this key, and so none at %d", p.Spec, count, n))
	}
	position := *raw.At[int64](p.first.In(p.heads.Value(p.heads.Find(p.scope.key)))) + int64(n)
	return p.find(raw.RefOf(&position))
}

// At copies entry n of the owner's list to into.
func (s *Scope) At(spec *Spec, n int, into raw.Ref) {
	p := s.partOf(spec)
	p.read(p.nth(n), into)
}

// Set replaces entry n of the owner's list.
func (s *Scope) Set(spec *Spec, n int, value raw.Ref) {
	p := s.partOf(spec)
	p.write(p.nth(n), value)
}

// DropFirst removes up to n of the first entries of the owner's list.
func (s *Scope) DropFirst(spec *Spec, n int) {
	p := s.partOf(spec)
	for range min(n, s.Len(spec)) {
		p.entries.Delete(p.nth(0))
		p.shorten()
	}
}

// shorten notes that the first entry of the owner's list is gone.
func (p *part) shorten() {
	h := p.heads.Find(p.scope.key)
	head := p.heads.Edit(h)
	*raw.At[int64](p.first.In(head))++
	*length(head)--
	if *length(head) == 0 {
		p.heads.Delete(h)
	}
}
