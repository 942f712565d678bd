package kafka

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// This file sends fetch requests, and has the client library decode the replies. The library's own
// consumer will not do: it says nothing when it passes offsets that hold no record, so that a reader
// cannot tell whether it has reached the end of a range or caught up.

// partition is one partition of one incarnation of a topic, and where to ask for it.
type partition struct {
	topic  string
	id     [16]byte
	number int32
	leader int32
	epoch  int32 // the leader's; under any other, requests fail
}

func (t topic) partition(number int32) partition {
	p := partition{topic: t.name, id: t.id, number: number, leader: noLeader, epoch: noEpoch}
	if int(number) < len(t.leaders) {
		p.leader, p.epoch = t.leaders[number], t.epochs[number]
	}
	return p
}

// String is the name under which a checkpoint holds the partition's position.
func (p partition) String() string { return fmt.Sprintf("%s-%d", p.topic, p.number) }

func (p partition) request(ctx context.Context, client *kgo.Client, request kmsg.Request) (kmsg.Response, error) {
	if p.leader == noLeader {
		return nil, fmt.Errorf("partition %v has no leader", p)
	}
	reply, err := client.Broker(int(p.leader)).Request(ctx, request)
	if err != nil {
		return nil, fmt.Errorf("asking broker %d about partition %v: %w", p.leader, p, err)
	}
	return reply, nil
}

// isolation is an isolation level, as the protocol numbers them.
type isolation int8

const (
	uncommitted isolation = iota // every record, and the markers that end transactions
	committed
)

// The protocol's stand-ins for a timestamp.
const (
	logStart = -2
	logEnd   = -1
)

// offsetAt returns the offset of the first record at or after a time in Unix milliseconds, or a
// negative number if there is none.
func (p partition) offsetAt(ctx context.Context, client *kgo.Client, millis int64, level isolation) (int64, error) {
	wanted := kmsg.NewListOffsetsRequestTopicPartition()
	wanted.Partition, wanted.CurrentLeaderEpoch, wanted.Timestamp = p.number, p.epoch, millis
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel = int8(level)
	request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: p.topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{wanted}}}
	reply, err := p.request(ctx, client, request)
	if err != nil {
		return 0, err
	}
	topics := reply.(*kmsg.ListOffsetsResponse).Topics
	if len(topics) != 1 || len(topics[0].Partitions) != 1 {
		return 0, fmt.Errorf("broker %d left partition %v out of its reply", p.leader, p)
	}
	if err := kerr.ErrorForCode(topics[0].Partitions[0].ErrorCode); err != nil {
		return 0, fmt.Errorf("listing the offsets of partition %v: %w", p, err)
	}
	return topics[0].Partitions[0].Offset, nil
}

// bounds returns the first offset of the log, and the one after its last record, committed or not.
func (p partition) bounds(ctx context.Context, client *kgo.Client) (start, end int64, err error) {
	start, err = p.offsetAt(ctx, client, logStart, uncommitted)
	if err == nil {
		end, err = p.offsetAt(ctx, client, logEnd, uncommitted)
	}
	return start, end, err
}

// cursor is a place in a partition.
type cursor struct {
	partition
	position
}

// fetcher fetches for one goroutine.
type fetcher struct {
	client       *kgo.Client
	level        isolation
	decompressor kgo.Decompressor
	arena        *arena
	samples      map[*cursor]sample
	most         int32 // bytes to ask for in a partition, if that is less than the client's option
}

func newFetcher(client *kgo.Client, level isolation) *fetcher {
	return &fetcher{
		client: client, level: level, decompressor: client.OptValue(kgo.WithDecompressor).(kgo.Decompressor),
		arena: new(arena), samples: map[*cursor]sample{}, most: math.MaxInt32,
	}
}

// fetched is a broker's reply for one cursor.
type fetched struct {
	*cursor
	reply    *kmsg.FetchResponseTopicPartition
	leastLag int64 // see expectAnswer
}

// fetch asks for what follows the cursors, which have one leader. A broker that throttles the client
// leaves partitions out. Otherwise the first that has anything gets a record batch, however large.
func (f *fetcher) fetch(ctx context.Context, cursors []*cursor, wait time.Duration) ([]fetched, error) {
	request := kmsg.NewPtrFetchRequest()
	request.IsolationLevel, request.MaxWaitMillis = int8(f.level), int32(wait.Milliseconds())
	request.MinBytes = f.client.OptValue(kgo.FetchMinBytes).(int32)
	request.MaxBytes = f.client.OptValue(kgo.FetchMaxBytes).(int32)
	partitionBytes := min(f.client.OptValue(kgo.FetchMaxPartitionBytes).(int32), f.most)
	asked := make(map[partition]*cursor, 2*len(cursors))
	for i, c := range cursors {
		if i == 0 || cursors[i-1].topic != c.topic {
			request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: c.topic, TopicID: c.id})
		}
		wanted := kmsg.NewFetchRequestTopicPartition()
		wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = c.number, c.Offset, partitionBytes
		wanted.CurrentLeaderEpoch = c.epoch
		last := &request.Topics[len(request.Topics)-1]
		last.Partitions = append(last.Partitions, wanted)
		// A reply has either the topic's name or, from Kafka 3.1 on, its id.
		asked[partition{topic: c.topic, number: c.number}], asked[partition{id: c.id, number: c.number}] = c, c
	}
	answer, err := cursors[0].request(ctx, f.client, request)
	if err != nil {
		return nil, err
	}
	reply := answer.(*kmsg.FetchResponse)
	if err := kerr.ErrorForCode(reply.ErrorCode); err != nil {
		return nil, fmt.Errorf("fetching from broker %d: %w", cursors[0].leader, err)
	}
	var all []fetched
	for _, t := range reply.Topics {
		for i, p := range t.Partitions {
			if c := asked[partition{topic: t.Topic, id: t.TopicID, number: p.Partition}]; c != nil {
				all = append(all, fetched{cursor: c, reply: &t.Partitions[i]})
			}
		}
	}
	return all, nil
}

// decode returns the records of a reply, which last until the next call, and the offset to go on from.
func (f *fetcher) decode(from fetched) (records []*kgo.Record, next int64, err error) {
	f.arena.used = 0
	options := kgo.ProcessFetchPartitionOpts{
		Topic: from.topic, Partition: from.number, Offset: from.Offset, Pools: []kgo.Pool{f.arena},
		IsolationLevel: kgo.ReadCommitted(),
	}
	if f.level == uncommitted {
		options.IsolationLevel, options.KeepControlRecords = kgo.ReadUncommitted(), true
	}
	decoded, next := kgo.ProcessFetchPartition(options, from.reply, f.decompressor, nil)
	if decoded.Err != nil {
		return nil, 0, fmt.Errorf("reading partition %v at offset %d: %w", from.partition, from.Offset, decoded.Err)
	}
	return decoded.Records, next, nil
}

// errNothingYet is no proof that the records are gone: compaction always keeps a log's last offset,
// whereas a new leader, a quota or a slow remote store may each leave a reply empty.
var errNothingYet = errors.New("the broker sent nothing")

// scan visits the records from offset from up to offset to, a reply at a time.
func (f *fetcher) scan(ctx context.Context, p partition, from, to int64, visit func([]*kgo.Record)) error {
	for c := (&cursor{p, position{Offset: from}}); c.Offset < to; {
		replies, err := f.fetch(ctx, []*cursor{c}, f.client.OptValue(kgo.FetchMaxWait).(time.Duration))
		if err != nil {
			return err
		}
		var records []*kgo.Record
		next := c.Offset
		if len(replies) > 0 {
			records, next, err = f.decode(replies[0])
			if err != nil {
				return err
			}
		}
		if next == c.Offset {
			return fmt.Errorf("reading partition %v at offset %d: %w", p, c.Offset, errNothingYet)
		}
		visit(before(records, to))
		c.Offset = next
	}
	return nil
}

func before(records []*kgo.Record, offset int64) []*kgo.Record {
	for len(records) > 0 && records[len(records)-1].Offset >= offset {
		records = records[:len(records)-1]
	}
	return records
}

// arena is a [kgo.PoolRecords] that lends the same memory for each reply, which saves more than
// converting the records costs.
type arena struct {
	records []kgo.Record
	used    int
	piece   []Record // for Emit, which copies it
}

// GetRecords implements [kgo.PoolRecords].
func (a *arena) GetRecords(n int) []kgo.Record {
	if a.used+n > len(a.records) {
		a.records, a.used = make([]kgo.Record, a.used+n+len(a.records)), 0
	}
	a.used += n
	return a.records[a.used-n : a.used : a.used]
}

// PutRecords implements [kgo.PoolRecords].
func (*arena) PutRecords([]kgo.Record) {}

// release lets go of the reply that the records point into.
func (a *arena) release() {
	clear(a.records)
	clear(a.piece[:cap(a.piece)])
}
