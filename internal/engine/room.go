package engine

import (
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/dustin/go-humanize"

	"github.com/millrace/millrace/internal/engine/raw"
)

// Room bounds the memory that a job's batches make. Shuffles, caches and operators' results go to a file once
// a batch has stored Allowance bytes. What cannot, such as the rows that a sink takes in one slice, fails the
// batch before the process runs out of memory. A nil Room bounds nothing.
type Room struct {
	Allowance int64
	Dir       string // for the file; "" is the system's temporary directory
	// Gauge returns the bytes that the process has in use, and the most that it could have.
	Gauge func() (used, limit int64)
	// Report is told of a file that cannot be written. The records then stay in memory.
	Report func(error)

	stored atomic.Int64 // by the running batch

	mu   sync.Mutex
	file *spillFile // the running batch's, once it needs one

	collecting sync.Mutex
}

// maxSpill is the size at which a batch's file is full, as a multiple of the allowance.
const maxSpill = 256

// beginBatch gives the next batch the whole allowance.
func (r *Room) beginBatch() {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stored.Store(0)
	r.file = nil
}

// admit counts a piece that will not change any more. It returns it as it is, or spilled.
func (r *Room) admit(typ *raw.Type, p piece) piece {
	if r == nil || r.stored.Add(typ.FlatSize(p.records)) <= r.Allowance {
		return p
	}
	r.mu.Lock()
	if r.file == nil {
		r.file = newSpillFile(r.Dir, maxSpill*r.Allowance, r.Report)
	}
	file := r.file
	r.mu.Unlock()
	if spilled := file.write(typ, p.records); spilled != nil {
		return piece{origin: p.origin, spilled: spilled}
	}
	return p
}

// ErrNoRoom says that a batch needs more memory than the process may have.
var ErrNoRoom = errors.New("out of memory")

// smallAllocation is the size up to which an allocation needs no reserve, since the margin covers it.
const smallAllocation = 4 << 20

// reserve is check for an allocation that may be small.
func (r *Room) reserve(bytes int64) error {
	if bytes <= smallAllocation {
		return nil
	}
	return r.check(bytes)
}

// check fails unless the process has room for more bytes, and for a margin. Near the limit it collects the
// garbage first. It then asks for a wider margin, so that it need not collect again at once.
func (r *Room) check(more int64) error {
	if r == nil {
		return nil
	}
	used, limit := r.Gauge()
	margin := min(max(limit/16, 48<<20), limit/8)
	if used+more <= limit-margin {
		return nil
	}
	r.collecting.Lock()
	defer r.collecting.Unlock()
	debug.FreeOSMemory()
	used, limit = r.Gauge()
	if used+more <= limit-margin*3/2 {
		return nil
	}
	return noRoom(used, more, limit)
}

// couldHold fails if bytes are more than the process could have, whatever else it let go of.
func (r *Room) couldHold(bytes int64) error {
	if r == nil || bytes <= r.Allowance {
		return nil
	}
	if used, limit := r.Gauge(); bytes > limit {
		return noRoom(used, bytes, limit)
	}
	return nil
}

func noRoom(used, more, limit int64) error {
	size := func(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }
	need := "more"
	if more > 0 {
		need = size(more) + " more"
	}
	return fmt.Errorf("%w: the batch needs %s, and the process uses %s of the %s that it may have; "+
		"give it more memory, or make less at once", ErrNoRoom, need, size(used), size(limit))
}

// visitsPerCheck is how many chunks a task hands on between two looks at the process's memory.
const visitsPerCheck = 128

// checkRoom cancels the task if the process is about to run out of memory. It covers what no buffer counts,
// such as state, and what a user's function allocates.
func (t *Task) checkRoom() {
	if t.Context.Err() != nil {
		return
	}
	if err := t.room.check(0); err != nil {
		t.noRoom = t.op.Errorf("%w", err)
		t.fail(t.noRoom)
	}
}
