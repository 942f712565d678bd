package actors

import (
	"context"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/millrace/millrace/messages"
)

// BlockStore is where a [BlockManager] keeps blocks. It gets one call at a time, and may wait on I/O.
type BlockStore interface {
	// Put stores the blocks, and sets the location in the info of each one that it logs.
	Put(ctx context.Context, blocks []messages.PutBlock) error
	// Remove frees the blocks. It ignores those that it does not hold.
	Remove(ctx context.Context, ids []messages.BlockID) error
}

// BlockReleaser is a [BlockStore] that can free a block's memory before the block is removed.
type BlockReleaser interface {
	// Release may be called during a Put or Remove, and must not block.
	Release(ids []messages.BlockID)
}

// BlockManagerConfig configures a [BlockManager].
type BlockManagerConfig struct {
	Env
	Store BlockStore
}

// BlockManager stores, releases and removes blocks, and answers in the order of the requests. Blocks that
// arrive during one write share the next.
func BlockManager(cfg BlockManagerConfig) *actor.Props {
	return props("the block manager", cfg.Env, func(s *shell) func(actor.Context) {
		return (&blockManager{shell: s, store: cfg.Store}).receive
	})
}

// maxGroupBytes bounds one write, and so how long its first block waits for its last.
const maxGroupBytes = 16 << 20

type groupStored struct {
	blocks            []messages.PutBlock
	senders, removers []*actor.PID
	putErr, removeErr error
}

// blockManager's queues are bounded by the byte budget, which every block in them has drawn on.
type blockManager struct {
	*shell
	store BlockStore

	busy     bool
	puts     []messages.PutBlock
	senders  []*actor.PID // of puts
	removals []messages.BlockID
	removers []*actor.PID // wait for BlocksRemoved
}

func (b *blockManager) receive(ctx actor.Context) {
	switch m := ctx.Message().(type) {
	case messages.PutBlock:
		b.puts, b.senders = append(b.puts, m), append(b.senders, ctx.Sender())
	case messages.RemoveBlocks:
		b.removals = append(b.removals, m.IDs...)
		if m.Confirm {
			b.removers = append(b.removers, ctx.Sender())
		}
	case messages.ReleaseBlocks:
		if store, ok := b.store.(BlockReleaser); ok {
			store.Release(m.IDs)
		}
	case groupStored:
		b.busy = false
		for i, block := range m.blocks {
			b.send(m.senders[i], messages.BlockStored{Info: block.Info, Err: m.putErr})
		}
		clear(m.blocks) // the queue's array would keep the records alive
		if m.removeErr != nil {
			b.failf("removing blocks: %w", m.removeErr)
			return
		}
		for _, remover := range m.removers {
			b.send(remover, messages.BlocksRemoved{})
		}
	}
	if !b.busy && len(b.puts)+len(b.removals)+len(b.removers) > 0 {
		b.write()
	}
}

func (b *blockManager) write() {
	n := 0
	for size := int64(0); n < len(b.puts) && size < maxGroupBytes; n++ {
		size += b.puts[n].Info.Bytes
	}
	group, removals := groupStored{blocks: b.puts[:n], senders: b.senders[:n], removers: b.removers}, b.removals
	b.busy, b.puts, b.senders, b.removals, b.removers = true, b.puts[n:], b.senders[n:], nil, nil
	b.background(func(ctx context.Context) error {
		if len(removals) > 0 {
			group.removeErr = b.store.Remove(ctx, removals)
		}
		if n == 0 {
			return nil
		}
		return b.store.Put(ctx, group.blocks)
	}, func(err error) any {
		group.putErr = err
		return group
	})
}
