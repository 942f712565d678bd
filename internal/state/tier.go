package state

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/journal"
)

// maxBuffered is how many bytes a partition gathers for the store, or for a checkpoint that has not
// begun, before it writes them.
const maxBuffered = 4 << 20

// TierSetup is what a [Tier] is opened with.
type TierSetup struct {
	Disk   Disk
	Env    *engine.Env
	Logger *slog.Logger
	// Job and Chain are of the checkpoint that is restored. Chain is nil if the job has none.
	Job   string
	Chain *journal.Chain
	// Tables has the tables that will be opened, by their ids.
	Tables map[uint32]Spec
	// Write stores sections for the next checkpoint, ahead of those that [Table.Encode] returns. It is
	// called from many goroutines.
	Write func([]journal.Section) error
	// The tier keeps these figures. A hit or a miss is a batch's first look at a key of a spilled partition.
	InMemory, OnDisk, Hits, Misses *atomic.Int64
}

// Tier keeps the keyed tables of one node within a limit, by moving their least used keys to a [Store].
// A partition that has had to do so is spilled. Until then it works as it does without a tier.
type Tier struct {
	TierSetup
	store  Store
	limit  int64
	tables []tieredTable
	copies

	measured sync.Once
	stored   int64 // the bytes that the checkpoint has for the partitions

	mu     sync.Mutex
	failed error // the first failure that could not be returned
}

// tieredTable is the partitions of a table, which are nil where another node is at home.
type tieredTable struct {
	op    *engine.Op
	homes []int
	parts []*cold
}

// OpenTier takes the disk, with the copy of the state on it that the checkpoint goes on from, if there is one.
func OpenTier(setup TierSetup) (*Tier, error) {
	t := &Tier{TierSetup: setup, limit: setup.Disk.Memory()}
	return t, t.openStore()
}

// Close gives the disk up. Tables that still need it then fail.
func (t *Tier) Close() error { return t.store.Close() }

func (t *Tier) fail(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.failed == nil {
		t.failed = err
	}
}

func (t *Tier) eachPart(f func(*cold)) {
	for _, table := range t.tables {
		for _, c := range table.parts {
			if c != nil {
				f(c)
			}
		}
	}
}

// inParallel calls f, on the workers, for each partition that is wanted.
func (t *Tier) inParallel(ctx context.Context, wanted func(*cold) bool, f func(*cold) error) error {
	for _, table := range t.tables {
		if !slices.ContainsFunc(table.parts, func(c *cold) bool { return c != nil && wanted(c) }) {
			continue
		}
		err := t.Env.Each(ctx, table.op, table.homes, func(_ *engine.Task, p int) error {
			if !wanted(table.parts[p]) {
				return nil
			}
			return f(table.parts[p])
		})
		if err != nil {
			return table.op.Errorf("%w", err)
		}
	}
	return nil
}

// Relieve brings the tables within the limit, and returns any failure of the store. It is called between batches.
func (t *Tier) Relieve(ctx context.Context) error {
	unsaved := func(c *cold) bool { return c.holder.changed() }
	if err := t.inParallel(ctx, unsaved, (*cold).save); err != nil {
		return err
	}
	total, parts := t.size()
	if total > t.limit {
		// Each partition gives up the same share. Small ones take an eighth of the limit at most, and stay.
		kept, small := 0.875*float64(t.limit)/float64(total), t.limit/8/parts
		large := func(c *cold) bool { return c.size() > small }
		err := t.inParallel(ctx, large, func(c *cold) error { return c.evictDownTo(int64(kept * float64(c.size()))) })
		if err != nil {
			return err
		}
		total, _ = t.size()
	}
	onDisk, err := t.store.Size()
	t.InMemory.Store(total)
	t.OnDisk.Store(onDisk)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.failed != nil && !errors.Is(t.failed, err) {
		return t.failed
	}
	return err
}

// size returns the bytes that all partitions take in memory, and how many there are.
func (t *Tier) size() (total, parts int64) {
	t.eachPart(func(c *cold) {
		total += c.size()
		parts++
		t.Hits.Add(c.hits)
		t.Misses.Add(c.misses)
		c.hits, c.misses = 0, 0
	})
	return total, parts
}

// share returns the bytes that one worker may fill at a time, while it loads or goes through many keys.
func (t *Tier) share() int64 { return t.limit / 4 / int64(t.Env.Threads) }

// Fetchers returns what [engine.Env.Fetchers] asks for: the spilled partitions of an operator's tables of a key.
func (t *Tier) Fetchers(op *engine.Op, key *table.Key) (byPartition [][]engine.Fetcher) {
	for _, table := range t.tables {
		for p, c := range table.parts {
			if table.op == op && c != nil && c.spilled && c.key.Type == key.Type {
				byPartition = Cover(byPartition, len(table.parts)-1)
				byPartition[p] = append(byPartition[p], c)
			}
		}
	}
	return byPartition
}

// must ends the task of an operator that has asked for a key and cannot be given it.
func must(err error) {
	if err != nil {
		panic(engine.Failure{Err: err})
	}
}

func unreadableRow(err error) error { return fmt.Errorf("a key's state on disk: %w", err) }
