package actors

import (
	"slices"

	"github.com/millrace/millrace/messages"
)

// backlog follows the input that came while the job was absent, until each partition has been read to
// its end once. A busy source may never have all its partitions caught up at the same moment.
type backlog struct {
	absent   messages.Time // of the batch before; it changes with each new absence
	caughtUp map[messages.PartitionStatus]bool
}

// fill gives a batch the queued blocks, unless it is to hold them back, and says whether there is a backlog.
func (b *backlog) fill(batch *messages.Batch, asked messages.AllocateBlocks, queued []messages.ReceivedBlockInfo) {
	if asked.Hold {
		markUnread(batch, queued)
	} else {
		batch.Blocks = queued
	}
	if b.caughtUp == nil || !asked.Recovering || asked.Hold || asked.Absent != b.absent {
		b.absent, b.caughtUp = asked.Absent, map[messages.PartitionStatus]bool{}
	}
	if !asked.Recovering {
		return
	}
	for _, status := range batch.Partitions {
		partition := messages.PartitionStatus{Stream: status.Stream, Partition: status.Partition}
		batch.Backlog = batch.Backlog || status.Lag > 0 && !b.caughtUp[partition]
	}
	for _, status := range batch.Partitions {
		if status.Lag == 0 && !asked.Hold {
			b.caughtUp[status] = true
		}
	}
}

// markUnread says of each stream with queued blocks that it is behind, and has not ended.
func markUnread(batch *messages.Batch, queued []messages.ReceivedBlockInfo) {
	marked := map[string]bool{}
	for _, block := range queued {
		if stream := block.ID.Stream; !marked[stream] {
			marked[stream] = true
			batch.Partitions = append(batch.Partitions, messages.PartitionStatus{Stream: stream, Lag: 1})
		}
	}
	batch.Ended = slices.DeleteFunc(batch.Ended, func(stream string) bool { return marked[stream] })
}
