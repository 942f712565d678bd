package state

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/millrace/millrace/internal/engine/keygroup"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/messages"
)

// Pane is the records of one stretch of batch time. They never change.
type Pane struct {
	Time messages.Time // when the stretch ends
	// Pieces has one piece for each partition if the panes are partitioned by key. Otherwise it has
	// those that are not empty, in order.
	Pieces []Piece

	stored []int // the numbers of the stored pieces that this node must delete
	fresh  bool  // not stored yet
	bytes  int64 // that this node counts as live
}

// Piece is a part of a pane.
type Piece struct {
	// Number is part of its stored key. Unless the panes are partitioned by key, it leaves the
	// remainder Home when divided by the layout's nodes, so that a restore puts the piece where it was.
	Number, Home int
	Records      raw.Slice // empty where another node is at home
}

// pieceKey is the stored key of a piece.
type pieceKey struct {
	Time messages.Time
	Part int
}

// Len returns the number of records on this node.
func (p *Pane) Len() (n int) {
	for _, piece := range p.Pieces {
		n += piece.Records.Len
	}
	return n
}

// Panes is a queue of panes in the order of their times. A pane is stored once, when it is added.
type Panes struct {
	spec    Spec
	place   Place
	out     *writer
	queue   []*Pane
	evicted []pieceKey
	records int
}

// All returns the panes, oldest first.
func (s *Panes) All() []*Pane { return s.queue }

// NewKeyedPane returns an empty pane with a piece for each partition of the keys.
func (s *Panes) NewKeyedPane(t messages.Time) *Pane {
	pane := &Pane{Time: t}
	for p, home := range s.place.Env.Spread(s.place.Env.Parts()) {
		pane.Pieces = append(pane.Pieces, Piece{Number: p, Home: home})
	}
	return pane
}

// Add appends a pane.
func (s *Panes) Add(pane *Pane) {
	pane.fresh = true
	s.queue, s.records = append(s.queue, pane), s.records+pane.Len()
}

// Evict removes and returns the panes up to and including time t.
func (s *Panes) Evict(t messages.Time) []*Pane {
	n := 0
	for ; n < len(s.queue) && s.queue[n].Time <= t; n++ {
		s.records -= s.queue[n].Len()
		s.out.live -= s.queue[n].bytes
		for _, number := range s.queue[n].stored {
			s.evicted = append(s.evicted, pieceKey{s.queue[n].Time, number})
		}
	}
	old := slices.Clone(s.queue[:n])
	clear(s.queue[:n])
	s.queue = s.queue[n:]
	return old
}

// Len implements [Table].
func (s *Panes) Len() int { return s.records }

// Tidy implements [Table].
func (s *Panes) Tidy() {}

// Encode implements [Table].
func (s *Panes) Encode(_ context.Context, step messages.Rewrite) (Changes, error) {
	for _, key := range s.evicted {
		s.out.delete(0, raw.RefOf(&key))
	}
	s.evicted = nil
	first := len(s.queue)
	for first > 0 && (step.To > 0 || s.queue[first-1].fresh) {
		first--
	}
	for _, pane := range s.queue[first:] {
		// All nodes rewrite a pane in the same step, since a restore may have dealt its records anew.
		turn := float64(uint64(pane.Time)*0x9e3779b97f4a7c15>>11) / (1 << 53)
		if pane.fresh || step.From <= turn && turn < step.To {
			s.write(pane)
		}
	}
	changes, err := s.out.changes()
	for i := range changes.Sections {
		changes.Sections[i].ToGroup = keygroup.Count // pieces are not filed by key group
	}
	return changes, err
}

// write stores this node's pieces of a pane, and deletes the stored ones that they do not replace.
func (s *Panes) write(pane *Pane) {
	for _, number := range pane.stored {
		if !slices.ContainsFunc(pane.Pieces, func(piece Piece) bool { return piece.Number == number }) {
			s.out.delete(0, raw.RefOf(&pieceKey{pane.Time, number}))
		}
	}
	s.out.live -= pane.bytes
	pane.stored, pane.bytes = nil, 0
	for _, piece := range pane.Pieces {
		key := raw.RefOf(&pieceKey{pane.Time, piece.Number})
		switch {
		case piece.Records.Len > 0:
			pane.bytes += int64(s.out.repeat(0, key, raw.RefOf(&piece.Records)))
			pane.stored = append(pane.stored, piece.Number)
		case !pane.fresh && s.place.Env.Here(piece.Home):
			s.out.delete(0, key)
		}
	}
	s.out.live += pane.bytes
	if pane.fresh {
		s.out.changed += pane.bytes
	}
	pane.fresh = false
}

func openPanes(spec Spec, place Place, from source) (Table, error) {
	s, live := &Panes{spec: spec, place: place, out: &writer{coders: from.coders, to: keygroup.Count}}, map[pieceKey][]byte{}
	err := from.each(nil, raw.TypeFor[pieceKey](), func(key raw.Ref, _, value []byte) error {
		if value == nil {
			delete(live, *raw.At[pieceKey](key))
		} else {
			live[*raw.At[pieceKey](key)] = value
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	inOrder := func(a, b pieceKey) int { return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Part, b.Part)) }
	for _, key := range slices.SortedFunc(maps.Keys(live), inOrder) {
		if err := s.restore(key, live[key]); err != nil {
			return nil, err
		}
	}
	for _, pane := range s.queue {
		s.records += pane.Len()
	}
	return s, nil
}

// restore adds a stored piece to the newest pane or a new one, laid out for today's nodes and workers.
func (s *Panes) restore(key pieceKey, data []byte) error {
	env, typ, byKey := s.place.Env, s.spec.Value, s.spec.Key
	if len(s.queue) == 0 || s.queue[len(s.queue)-1].Time != key.Time {
		pane := &Pane{Time: key.Time}
		if byKey != nil {
			pane = s.NewKeyedPane(key.Time)
		}
		s.queue = append(s.queue, pane)
	}
	pane, piece := s.queue[len(s.queue)-1], Piece{Number: key.Part, Home: key.Part % env.Nodes}
	if env.Self() == 0 {
		pane.stored = append(pane.stored, key.Part)
	}
	if env.Here(piece.Home) {
		pane.bytes += int64(len(data))
		s.out.live += int64(len(data))
	}
	if byKey != nil || env.Here(piece.Home) {
		if err := s.out.value.Decode(data, raw.RefOf(&piece.Records)); err != nil {
			return err
		}
	}
	if byKey == nil {
		pane.Pieces = append(pane.Pieces, piece)
		return nil
	}
	for i := range piece.Records.Len {
		pair := typ.At(piece.Records, i)
		if to := &pane.Pieces[byKey.Partition(pair, len(pane.Pieces))]; env.Here(to.Home) {
			typ.Move(typ.Push(&to.Records), pair)
		}
	}
	return nil
}
