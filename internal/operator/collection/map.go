package collection

import "github.com/millrace/millrace/internal/engine/raw"

// The entries of an owner's map are linked by their keys, in the order in which they were added. The link
// before the first and the one after the last mean nothing.

// Get copies the value of a key in the owner's map to into, and reports whether there is one.
func (s *Scope) Get(spec *Spec, key, into raw.Ref) bool {
	p := s.partOf(spec)
	i := p.find(key)
	if i >= 0 {
		p.read(i, into)
	}
	return i >= 0
}

// Put sets the value of a key in the owner's map.
func (s *Scope) Put(spec *Spec, key, value raw.Ref) {
	p := s.partOf(spec)
	i, added := p.entries.Insert(p.keyOf(key))
	p.write(i, value)
	p.renew(i, added)
	if !added {
		return
	}
	h, empty := p.heads.Insert(s.key)
	head := p.heads.Edit(h)
	if empty {
		p.inner.Move(p.first.In(head), p.innerKey.In(p.entries.Key(i)))
	} else {
		last := p.find(p.last.In(head))
		p.inner.Move(p.next.In(p.entries.Edit(last)), p.innerKey.In(p.entries.Key(i)))
		p.inner.Move(p.previous.In(p.entries.Edit(i)), p.last.In(head))
	}
	p.inner.Move(p.last.In(head), p.innerKey.In(p.entries.Key(i)))
	*length(head)++
}

// Delete removes a key from the owner's map, if it is there.
func (s *Scope) Delete(spec *Spec, key raw.Ref) {
	p := s.partOf(spec)
	if i := p.find(key); i >= 0 {
		p.unlink(i)
	}
}

// unlink removes entry i of the owner's map.
func (p *part) unlink(i int) {
	h := p.heads.Find(p.scope.key)
	head, own := p.heads.Edit(h), p.innerKey.In(p.entries.Key(i))
	isFirst, isLast := p.inner.Equal(own, p.first.In(head)), p.inner.Equal(own, p.last.In(head))
	p.entry.Move(p.links, p.entries.Value(i))
	defer p.entry.Zero(p.links)
	p.entries.Delete(i)
	*length(head)--
	switch previous, next := p.previous.In(p.links), p.next.In(p.links); {
	case isFirst && isLast:
		p.heads.Delete(h)
	case isFirst:
		p.inner.Move(p.first.In(head), next)
	case isLast:
		p.inner.Move(p.last.In(head), previous)
	default:
		p.inner.Move(p.next.In(p.entries.Edit(p.find(previous))), next)
		p.inner.Move(p.previous.In(p.entries.Edit(p.find(next))), previous)
	}
}

// Keys returns the keys of the owner's map, in order.
func (s *Scope) Keys(spec *Spec) raw.Slice {
	p := s.partOf(spec)
	keys := p.inner.Make(s.Len(spec))
	for n := range keys.Len {
		if n == 0 {
			p.inner.Move(keys.Data, p.first.In(p.heads.Value(p.heads.Find(s.key))))
		} else {
			p.inner.Move(p.inner.At(keys, n), p.next.In(p.entries.Value(p.find(p.inner.At(keys, n-1)))))
		}
	}
	return keys
}

// ClearMap removes all entries of the owner's map.
func (s *Scope) ClearMap(spec *Spec) {
	keys := s.Keys(spec)
	for n := range keys.Len {
		s.Delete(spec, spec.Key.At(keys, n))
	}
}
