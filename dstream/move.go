package dstream

import (
	"maps"
	"time"

	"github.com/millrace/millrace/internal/graph"
)

// Move is where the command `millrace move` has put a source. The job forgets the positions of the partitions that are
// moved, and the source finds new ones.
type Move struct {
	Time    time.Time        // for the partitions that are not in Offsets; zero for none
	Offsets map[string]int64 // by partition, in the source's own unit
}

// Mover is a [Source] that can be moved to a time or to offsets. Any source can be moved to its start.
type Mover interface {
	// CheckMove says, without any I/O, why the source cannot go there. The job then does not start, and changes nothing.
	CheckMove(move Move) error
}

// Moved returns where a [Mover] must begin in a partition that has no position. It is zero if the source has not been moved.
func (f *Feed[T, P]) Moved() Move { return moveOf(f.feed.Moved()) }

func moveOf(stored graph.Move) Move {
	move := Move{Offsets: maps.Clone(stored.Offsets)}
	if stored.Time != 0 {
		move.Time = time.UnixMilli(int64(stored.Time))
	}
	return move
}

// moveChecker returns nil unless source is a Mover.
func moveChecker(source any) func(graph.Move) error {
	mover, ok := source.(Mover)
	if !ok {
		return nil
	}
	return func(move graph.Move) error { return mover.CheckMove(moveOf(move)) }
}
