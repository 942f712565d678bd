// Package messages is the protocol of Millrace's actors: plain structs with no logic.
//
// Begin with [AddBlock], [GenerateJobs] and [DoCheckpoint]. Send every message by value,
// and change none after sending it. Write struct literals with field names, as later
// releases may add fields.
package messages

// Time is a batch time, in milliseconds since the Unix epoch. It is the batch's
// identity: it only rises, also across restarts.
type Time int64

// BlockID names a block, uniquely across restarts.
type BlockID struct {
	Stream string // the name of the input stream
	Run    uint64 // drawn at random each time the stream's Receiver is spawned
	Seq    uint64 // counts from 1 within the run
}

// Block is a handle on immutable records, which never pass through a mailbox themselves.
type Block interface {
	// Encode returns the records' stored form, in pieces that the caller must not change.
	Encode() ([][]byte, error)
}

// ReceivedBlockInfo describes a block.
type ReceivedBlockInfo struct {
	ID       BlockID
	Records  int64
	Bytes    int64    // what the block takes of the byte budget
	Node     int      // the node that received it; 0 in one process
	Location Location // where it is logged; zero if it is not
	Span     *Span    // set if its source can read it again, in which case only the span is logged
}

// Location is the place of a logged block.
type Location struct {
	File           string
	Offset, Length int64
}

// Span is a stretch of one partition of a replayable source, between two encoded positions.
// An empty To says that the partition is gone, and its position can be forgotten.
type Span struct {
	Partition string
	From, To  []byte
}

// PartitionStatus says how far one partition of an input stream is behind.
type PartitionStatus struct {
	Stream    string
	Partition string // empty for a source that has no partitions
	Lag       int64  // input in no block yet, in the source's unit; 0 when caught up
}

// Batch is everything that a batch depends on. It is logged before the batch runs, so that
// a replay gives the same result.
type Batch struct {
	Time       Time
	Blocks     []ReceivedBlockInfo // each stream's in the order they were added
	Partitions []PartitionStatus   // the partitions that may still deliver records
	Ended      []string            // the streams whose input has ended, sorted
	Final      bool                // no input follows, so whatever waits for more must close

	Layout Layout // zero in a batch that a release before layouts has logged
	// Absent is how much of the job's life up to Time nobody was listening, as in downtime.
	Absent Time
	// Backlog says that input which came during an absence is still unread after this batch.
	Backlog bool
	// Shift is how far the windows over batch time are ahead of Time. It grows when the end of the
	// input has them report early, and never falls.
	Shift Time
}

// Layout says into how many partitions a batch is cut: Workers for each of Nodes. The rounding of a
// sum of floats depends on that, so a batch is replayed under its own layout on whatever nodes there are.
type Layout struct{ Nodes, Workers int }

// TrackerEvent is an entry of the ReceiverTracker's log. Exactly one field is set.
type TrackerEvent struct {
	Added     *ReceivedBlockInfo
	Allocated *Batch
	Cleaned   *Time // the batches up to and including this time are forgotten
}
