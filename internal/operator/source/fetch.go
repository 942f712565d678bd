package source

import (
	"context"
	"fmt"
	"slices"

	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/fault"
	"github.com/millrace/millrace/internal/intake"
	"github.com/millrace/millrace/internal/retry"
	"github.com/millrace/millrace/messages"
)

// This file has tasks read from a replayable source: the ranges of a backlog, and the spans of a replay.

// chooseKept decides which blocks stay in memory once they are read from the source. A replay that fits
// the budget is read once. Otherwise a block goes as soon as its task has passed it, unless several
// operators would each have to ask a server for it.
func (in *input) chooseKept(blocks []*block) {
	var total int64
	for _, b := range blocks {
		total += b.Bytes
	}
	for _, b := range blocks {
		replayed := in.store.InMemory(b.ID) == nil
		b.keep = replayed && total <= in.store.Budget.Limit() || in.Caches(0) && !in.format.Text
	}
}

// fetch reads a block from its source. held is nil in a replay, and otherwise has a range.
func (in *input) fetch(ctx context.Context, p *piece, held *intake.Block) (items raw.Slice, err error) {
	p.turn <- struct{}{}
	defer func() { <-p.turn }()
	if p.read != nil {
		return *p.read, nil
	}
	if held != nil {
		var dst raw.Slice
		if spare, ok := in.spare.Get().(*raw.Slice); ok {
			dst = *spare
		}
		items, err = held.Range.Read(ctx, dst)
		p.lent = err == nil && !p.keep && p.whole()
	}
	if held == nil || err != nil && !retry.IsPermanent(err) && ctx.Err() == nil {
		items, err = in.reread(ctx, *p.Span)
	}
	if err != nil && held != nil {
		return raw.Slice{}, fmt.Errorf("reading partition %q: %w", p.Span.Partition, err)
	}
	if err != nil {
		return raw.Slice{}, fmt.Errorf("reading partition %q again: %w", p.Span.Partition, err)
	}
	if !in.format.Text {
		p.count = int64(items.Len)
	}
	// Tasks that share a block must cut the same items, even if the source has compacted them meanwhile.
	if p.keep || !p.whole() {
		p.read = &items
	}
	return items, nil
}

// recycle takes back the items that a task has passed, if they were read for it alone.
func (in *input) recycle(p *piece, items raw.Slice) {
	if p.lent && !in.format.Text {
		in.spare.Put(new(items.Emptied()))
	}
}

// lookAhead gives a task its items, and meanwhile reads the next range, so that the task's core does not
// idle while a server answers. Text comes from files, and is best read on the core that will use it.
type lookAhead struct {
	*input
	pieces []piece
	next   chan fetched // set if the next piece is being read
}

type fetched struct {
	items raw.Slice
	err   error
}

// items is called for each piece in turn.
func (a *lookAhead) items(ctx context.Context, i int) (raw.Slice, error) {
	var got fetched
	if a.next != nil {
		got, a.next = <-a.next, nil
	} else {
		got.items, got.err = a.input.items(ctx, &a.pieces[i])
	}
	if got.err == nil && !a.format.Text && i+1 < len(a.pieces) {
		a.begin(ctx, &a.pieces[i+1])
	}
	return got.items, got.err
}

func (a *lookAhead) begin(ctx context.Context, p *piece) {
	held := a.store.InMemory(p.ID)
	if held == nil || held.Range == nil {
		return
	}
	next := make(chan fetched, 1)
	a.next = next
	a.outside.Go(func() {
		got := fetched{err: fault.ErrGoexit}
		defer func() { next <- got }()
		got.err = fault.Catch("reading a range", func() (err error) {
			got.items, err = a.fetch(ctx, p, held)
			return err
		})
	})
}

// Complete implements graph.Completer. A range's number of records may have been an estimate, so it puts
// right the batch from which this node's statistics are made.
func (f *Feed) Complete() {
	counts := map[messages.BlockID]int64{}
	for _, b := range f.blocks {
		select {
		case b.turn <- struct{}{}:
			if b.count != b.Records {
				counts[b.ID] = b.count
			}
			<-b.turn
		default: // a task that needed no more records has left it being read
		}
	}
	if len(counts) > 0 {
		f.logged.Blocks = slices.Clone(f.logged.Blocks) // the tracker has the same slice
		for i, info := range f.logged.Blocks {
			if count, ok := counts[info.ID]; ok {
				f.logged.Blocks[i].Records = count
			}
		}
	}
	f.blocks, f.logged = nil, nil
}
