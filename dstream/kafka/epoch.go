package kafka

import (
	"context"
	"encoding/binary"
	"fmt"
	"iter"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A leader that lacks the latest records, after an unclean election or a power cut, hands their offsets
// out again. Leader epochs show that (KIP-320). Each request names the epoch that the client knows, and
// fails under any other. Before reading under a new one, the client asks where its own epoch ended.

// recordBatch is the head of a record batch: it has the offsets from first to last.
type recordBatch struct {
	first, last int64
	epoch       int32
}

// recordBatches yields the heads in a reply. It passes over the formats before Kafka 0.11, which have no epoch.
//
//	| first offset (8) | length of the rest (4) | epoch (4) | format (1) | CRC (4) | attributes (2) | last - first (4) |
func recordBatches(reply []byte) iter.Seq[recordBatch] {
	const headBytes, formatAt = 27, 16
	return func(yield func(recordBatch) bool) {
		for rest := reply; len(rest) >= headBytes; {
			first := int64(binary.BigEndian.Uint64(rest))
			batch := recordBatch{first, first + int64(binary.BigEndian.Uint32(rest[23:])), int32(binary.BigEndian.Uint32(rest[12:]))}
			if rest[formatAt] == 2 && batch.epoch >= 0 && !yield(batch) {
				return
			}
			rest = rest[min(12+int64(binary.BigEndian.Uint32(rest[8:])), int64(len(rest))):]
		}
	}
}

// readTo returns the position once a reply has been read up to an offset.
func (at position) readTo(offset int64, reply []byte) position {
	for batch := range recordBatches(reply) {
		if batch.first >= offset {
			break
		}
		if batch.last >= at.Offset && batch.epoch != at.Epoch {
			at.Epoch, at.EpochStart = batch.epoch, max(batch.first, at.Offset)
		}
	}
	at.Offset = offset
	return at
}

// intactTo returns the offset up to which the log is still the one that led to the cursor. Unless
// records were lost, that is the cursor's own.
func (c *cursor) intactTo(ctx context.Context, client *kgo.Client) (int64, error) {
	switch {
	case c.Epoch == noEpoch || c.epoch == noEpoch || c.Epoch == c.epoch:
		return c.Offset, nil
	case c.Epoch > c.epoch:
		return c.EpochStart, c.confirmRestore(ctx, client)
	}
	epoch, end, err := c.epochEnd(ctx, client, c.Epoch)
	switch {
	case err != nil:
		return 0, err
	case end < 0 || epoch > c.Epoch: // the leader cannot tell
		return c.Offset, nil
	case epoch == c.Epoch:
		return min(end, c.Offset), nil
	case end < c.Offset || c.EpochStart == c.Offset:
		return min(end, c.EpochStart), nil
	}
	// The leader has nothing of the cursor's epoch. Either compaction has removed it all, or other
	// records have taken its offsets.
	replaced, err := c.holdsAny(ctx, client, c.EpochStart, c.Offset)
	if replaced {
		return c.EpochStart, nil
	}
	return c.Offset, err
}

// confirmRestore returns nil if the partition's epoch has truly gone back, as when a cluster is restored
// from a copy. A broker that is cut off from the others also tells of an old epoch.
func (c *cursor) confirmRestore(ctx context.Context, client *kgo.Client) error {
	err := confirm(ctx, client, c.topic, func(t topic) bool { return t.partition(c.number).epoch < c.Epoch })
	if err != nil {
		return fmt.Errorf("partition %v is said to be in leader epoch %d, and was read in epoch %d: %w", c.partition, c.epoch, c.Epoch, err)
	}
	return nil
}

// epochEnd returns the latest epoch in the log that is not after the given one, and the offset that follows it.
func (p partition) epochEnd(ctx context.Context, client *kgo.Client, epoch int32) (found int32, end int64, err error) {
	wanted := kmsg.NewOffsetForLeaderEpochRequestTopicPartition()
	wanted.Partition, wanted.CurrentLeaderEpoch, wanted.LeaderEpoch = p.number, p.epoch, epoch
	request := kmsg.NewPtrOffsetForLeaderEpochRequest()
	request.ReplicaID = -1 // a consumer
	request.Topics = []kmsg.OffsetForLeaderEpochRequestTopic{
		{Topic: p.topic, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{wanted}},
	}
	reply, err := p.request(ctx, client, request)
	if err != nil {
		return 0, 0, err
	}
	topics := reply.(*kmsg.OffsetForLeaderEpochResponse).Topics
	if len(topics) != 1 || len(topics[0].Partitions) != 1 {
		return 0, 0, fmt.Errorf("broker %d left partition %v out of its reply", p.leader, p)
	}
	answer := topics[0].Partitions[0]
	if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
		return 0, 0, fmt.Errorf("asking where epoch %d of partition %v ended: %w", epoch, p, err)
	}
	return answer.LeaderEpoch, answer.EndOffset, nil
}

// holdsAny reports whether the log has a record batch between the offsets from and to.
func (p partition) holdsAny(ctx context.Context, client *kgo.Client, from, to int64) (bool, error) {
	start, err := p.offsetAt(ctx, client, logStart, uncommitted)
	if err != nil || start >= to {
		return false, err
	}
	from = max(from, start)
	replies, err := newFetcher(client, uncommitted).fetch(ctx, []*cursor{{p, position{Offset: from}}}, 0)
	if err != nil {
		return false, err
	}
	for _, f := range replies {
		for batch := range recordBatches(f.reply.RecordBatches) {
			if batch.last >= from {
				return batch.first < to, nil
			}
		}
	}
	return false, fmt.Errorf("reading partition %v at offset %d: %w", p, from, errNothingYet)
}
