package intake

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/millrace/millrace/actors"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/messages"
)

var (
	// ErrFull refuses input for which there is no room just now.
	ErrFull = errors.New("dstream: the job has no room for more input; try again after the next batch")
	// ErrNotRunning refuses input to a job that has not started, or has stopped.
	ErrNotRunning = errors.New("dstream: the job is not taking input")
)

// BlockBytes is the size at which blocks are cut.
const BlockBytes = 1 << 20

// Load is input for a [Buffer].
type Load struct {
	Items          raw.Slice // copied; an item is a record, or for text a run of lines
	Records, Bytes int64
	Span           *messages.Span // set by a replayable source
	Lag            int64          // with a span: what its partition has left after it
	Range          *Range         // with a span, in place of Items
}

// Admission says what Add does when there is no room.
type Admission int

// The choices.
const (
	Wait   Admission = iota
	Refuse           // return ErrFull
	Force            // wait while ctx lasts, and then take it regardless: the input has no other copy
)

// fillingBlock is a block that may still grow.
type fillingBlock struct {
	*Block
	info messages.ReceivedBlockInfo
	ack  *ack
}

// ack is the outcome of a block's way to the tracker. It does not keep the records alive.
type ack struct {
	done chan struct{}
	err  error // set before done is closed
}

func (a *ack) settle(err error) {
	a.err = err
	close(a.done)
}

// BufferConfig configures a [Buffer].
type BufferConfig struct {
	Context context.Context // the run's
	Stream  string
	Node    int
	Budget  *Budget
	Durable bool // blocks are logged, so acknowledgements are worth waiting for
	Format  Format
	// Partitioned says that the source declares its partitions through SetLag. Until it has,
	// the stream counts as behind.
	Partitioned bool
	Read        func(context.Context) error
}

// Buffer gathers one source's input into blocks. It is an [actors.Source], safe for concurrent use.
type Buffer struct {
	cfg BufferConfig
	// Rate is the records that may still be taken in under the source's own cap.
	Rate    Gate
	running Gate         // closed while the source is paused
	refused atomic.Bool  // input has been turned away since the last status, and may be sent again
	served  atomic.Int64 // the last batch that it has added to, as the budget counts them

	mu      sync.Mutex
	filling []*fillingBlock // one for each partition, in the order they were begun
	size    int64           // of filling
	ready   []actors.SealedBlock
	latest  *ack             // of the last block begun; blocks are acknowledged in order
	lags    map[string]int64 // nil until a partitioned source has declared any
	waiting int              // callers that hold input back, for want of room
	average int64            // bytes in a record, lately
	wake    func()
	woken   bool
	closed  context.Context
	close   context.CancelFunc
}

// NewBuffer returns an empty buffer with no cap on its rate.
func NewBuffer(cfg BufferConfig) *Buffer {
	b := &Buffer{cfg: cfg, average: 1}
	b.closed, b.close = context.WithCancel(cfg.Context)
	b.Rate.Set(Unlimited)
	b.Pause(false)
	if !cfg.Partitioned {
		b.lags = map[string]int64{"": 0}
	}
	return b
}

// Run implements [actors.Source].
func (b *Buffer) Run(ctx context.Context, wake func()) error {
	b.mu.Lock()
	b.wake = wake
	b.signal()
	b.mu.Unlock()
	return b.cfg.Read(ctx)
}

// Close implements [actors.Source].
func (b *Buffer) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.close()
}

// Take implements [actors.Source].
func (b *Buffer) Take(partial bool) (blocks []actors.SealedBlock, status []messages.PartitionStatus) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if partial {
		b.cut()
		status = b.status()
	}
	blocks, b.ready, b.woken = b.ready, nil, false
	return blocks, status
}

func (b *Buffer) status() (status []messages.PartitionStatus) {
	if b.lags == nil {
		return []messages.PartitionStatus{{Stream: b.cfg.Stream, Lag: 1}}
	}
	behind := b.refused.Swap(false) || b.waiting > 0
	for _, partition := range slices.Sorted(maps.Keys(b.lags)) {
		lag := b.lags[partition]
		if behind {
			lag = max(lag, 1)
		}
		status = append(status, messages.PartitionStatus{Stream: b.cfg.Stream, Partition: partition, Lag: lag})
	}
	return status
}

// SetLags says how much input each of the partitions has beyond what was added. A negative lag says
// that it will deliver no more.
func (b *Buffer) SetLags(lags map[string]int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.lags == nil {
		b.lags = map[string]int64{}
	}
	for partition, lag := range lags {
		b.setLag(partition, lag)
	}
}

func (b *Buffer) setLag(partition string, lag int64) {
	if lag < 0 {
		delete(b.lags, partition)
	} else if b.lags != nil {
		b.lags[partition] = lag
	}
}

// Room waits until input is welcome, and returns about how many bytes of it.
func (b *Buffer) Room(ctx context.Context) (size int, err error) {
	err = b.admit(ctx, true, func(ctx context.Context, wait bool) error {
		size, err = b.room(ctx, wait, true, BlockBytes)
		return err
	})
	return size, err
}

func (b *Buffer) room(ctx context.Context, wait, obeyQuota bool, most int64) (int, error) {
	if _, err := b.running.pass(ctx, wait); err != nil {
		return 0, err
	}
	records, err := b.Rate.pass(ctx, wait)
	if err != nil {
		return 0, err
	}
	quota := most
	if obeyQuota {
		if quota, err = b.cfg.Budget.quota(ctx, wait, &b.served); err != nil {
			return 0, err
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return int(max(min(most, b.cfg.Budget.limit/4, quota, min(records, most)*b.average), 1)), nil
}

// Pause has the buffer take no input, as if it had no room, or ends that.
func (b *Buffer) Pause(paused bool) {
	if paused {
		b.running.Set(0)
	} else {
		b.running.Set(1)
	}
}

// admit calls try without waiting and then, if need be and allowed, again with, until the buffer closes.
func (b *Buffer) admit(ctx context.Context, mayWait bool, try func(ctx context.Context, wait bool) error) error {
	if b.closed.Err() != nil {
		return ErrNotRunning
	}
	err := try(ctx, false)
	if err != nil && !mayWait {
		b.refused.Store(true)
	}
	if err == nil || !mayWait {
		return err
	}
	b.countWaiting(1)
	defer b.countWaiting(-1)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(b.closed, func() { cancel(ErrNotRunning) })()
	if try(ctx, true) != nil {
		return context.Cause(ctx)
	}
	return nil
}

func (b *Buffer) countWaiting(n int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waiting += n
}

// Add takes in a load, whole or not at all.
func (b *Buffer) Add(ctx context.Context, load Load, how Admission) (err error) {
	// Records that are to be logged are encoded here, so that a bad one fails only its own caller.
	var encoded []byte
	if b.cfg.Durable && load.Span == nil && !b.cfg.Format.Text {
		if encoded, err = b.cfg.Format.encodeRecords(load.Items); err != nil {
			return err
		}
	}
	budget, credits, held := b.cfg.Budget, int64(0), load.Bytes
	if load.Range != nil && budget.ranges {
		held = rangeCredits
	}
	err = b.admit(ctx, how != Refuse, func(ctx context.Context, wait bool) (err error) {
		if _, err = b.room(ctx, wait, how != Refuse || budget.Overloaded.Load(), BlockBytes); err == nil {
			credits, err = budget.acquire(ctx, held, wait)
		}
		return err
	})
	if err != nil && how != Force {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed.Err() != nil {
		budget.release(credits)
		return ErrNotRunning
	}
	b.served.Store(budget.filling.Load())
	budget.Quota.spend(load.Bytes)
	budget.reach.spend(load.Bytes)
	b.Rate.spend(load.Records)
	if load.Records > 0 {
		b.average = max(load.Bytes/load.Records, 1)
	}
	if load.Range != nil { // it is a block of its own
		b.cut()
	}
	block := b.blockFor(load.Span)
	if load.Range != nil {
		block.Range = b.holdRange(*load.Range)
	}
	block.Items = b.cfg.Format.Type.Append(block.Items, load.Items)
	if encoded != nil {
		block.encoded = append(block.encoded, encoded)
	}
	block.info.Records += load.Records
	block.info.Bytes += load.Bytes
	block.credits += credits
	if load.Span != nil {
		block.info.Span.To = load.Span.To
		b.setLag(load.Span.Partition, load.Lag)
	}
	b.size += load.Bytes
	if load.Range != nil || b.size >= min(BlockBytes, budget.limit/4) {
		b.cut()
		b.signal()
	}
	return nil
}

// blockFor returns the filling block that span continues, or a new one.
func (b *Buffer) blockFor(span *messages.Span) *fillingBlock {
	for _, block := range b.filling {
		if span == nil {
			return block
		}
		if have := block.info.Span; have.Partition == span.Partition {
			if len(span.To) > 0 && len(have.To) > 0 && bytes.Equal(have.To, span.From) {
				return block
			}
			b.cut()
			break
		}
	}
	block := &fillingBlock{Block: &Block{format: b.cfg.Format}, ack: &ack{done: make(chan struct{})}, info: messages.ReceivedBlockInfo{Node: b.cfg.Node}}
	if span != nil {
		block.info.Span = new(*span)
	}
	b.filling, b.latest = append(b.filling, block), block.ack
	return block
}

// cut makes every filling block ready, so that blocks keep the order in which they were begun.
func (b *Buffer) cut() {
	for _, block := range b.filling {
		b.ready = append(b.ready, actors.SealedBlock{Info: block.info, Block: block.Block, Done: block.ack.settle})
	}
	b.filling, b.size = nil, 0
}

func (b *Buffer) signal() {
	if len(b.ready) > 0 && b.wake != nil && !b.woken {
		b.woken = true
		b.wake()
	}
}

// Sync returns once all that has been added is logged, or at once if nothing is to be.
func (b *Buffer) Sync(ctx context.Context) error {
	if !b.cfg.Durable {
		return nil
	}
	b.mu.Lock()
	b.cut()
	b.signal()
	latest := b.latest
	b.mu.Unlock()
	if latest == nil {
		return nil
	}
	var err error
	select {
	case <-latest.done:
	case <-ctx.Done():
		err = context.Cause(ctx)
	case <-b.cfg.Context.Done():
		// Not ErrNotRunning, which says that nothing was taken.
		err = fmt.Errorf("dstream: the run ended while input was being logged: %w", context.Cause(b.cfg.Context))
	}
	select {
	case <-latest.done:
		return latest.err
	default:
		return err
	}
}
