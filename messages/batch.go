package messages

import "time"

// StartGenerator asks the JobGenerator to replay its logged batches and start its timer.
// A second one starts nothing.
type StartGenerator struct{}

// GenerateJobs tells the JobGenerator that the batches up to Time are due.
type GenerateJobs struct{ Time Time }

// AllocateBlocks asks the ReceiverTracker to move every queued block to the batch of Time.
// The reply is [BlocksAllocated]. A time that is not after the last one changes nothing, and
// is answered with the recorded batch.
type AllocateBlocks struct {
	Time Time
	// These become the batch's own.
	Final         bool
	Layout        Layout
	Absent, Shift Time
	// Hold leaves the queued blocks to a later batch, because Time lies in the past.
	Hold bool
	// Recovering says that the job has been absent lately, so that unread input is a Backlog.
	Recovering bool
}

// BlocksAllocated answers [AllocateBlocks].
type BlocksAllocated struct {
	Batch Batch
	Err   error
}

// Job is one step of a batch: an output, or the update of the state.
type Job struct {
	Index int // tells the graph which step is meant
	Name  string
}

// BuildBatch asks an Executor to build its node's lineage for a batch. The reply is [BatchBuilt].
type BuildBatch struct {
	Batch      Batch
	Delay      time.Duration // from the batch's time until now, by the leader's clock
	CatchingUp bool          // it was allocated with Hold
	Stopping   bool          // it is the last batch of a clean stop, or one of those that flush the windows then
}

// BatchBuilt answers [BuildBatch] with the batch's jobs, which are the same on every node.
type BatchBuilt struct {
	Time Time
	Jobs []Job
	Err  error
}

// SubmitJobSet asks the JobScheduler to run a batch's jobs, in order. The reply is
// [BatchCompleted] or [BatchFailed].
type SubmitJobSet struct {
	Time Time
	Jobs []Job
}

// RunTask asks an Executor to run its node's share of a job. The reply is [TaskFinished].
type RunTask struct {
	Time Time
	Job  Job
}

// TaskFinished answers [RunTask].
type TaskFinished struct {
	Time Time
	Job  Job
	Err  error
}

// BatchCompleted says that every job of a batch has succeeded.
type BatchCompleted struct{ Time Time }

// BatchFailed says that a job of a batch has failed. No later job runs.
type BatchFailed struct {
	Time Time
	Err  error
}

// ClearMetadata goes from the JobGenerator to itself and on to the Executors, which drop what they held
// for a completed batch. They reply with [MetadataCleared].
type ClearMetadata struct{ Time Time }

// MetadataCleared answers [ClearMetadata] with the later ticks that the node needs. They are those of
// actors.Outlook.
type MetadataCleared struct {
	Time                    Time
	Due, Unreported, Wanted Time
	Err                     error
}

// EncodeState asks an Executor to set aside its node's state as of a completed batch: what has changed,
// and a part of the rest. The reply is [StateEncoded].
type EncodeState struct {
	Time    Time
	Rewrite Rewrite
}

// Rewrite is one step of writing all state again, so that older files can go. It covers the entries from one
// share of them up to another. The steps of successive checkpoints run from 0 to 1. Its zero value covers none.
type Rewrite struct{ From, To float64 }

// StateEncoded answers [EncodeState]. The next batch may then change the state.
type StateEncoded struct {
	Time Time
	Err  error
}

// DoCheckpoint goes from the JobGenerator to itself and on to the CheckpointWriter: once when
// a batch's jobs are submitted, and once, with Completed set, when its state is encoded.
// Only the second is answered, by [CheckpointWritten].
type DoCheckpoint struct {
	Time      Time
	Completed bool
}

// WriteState asks an Executor to store what it has set aside. The reply is [StateWritten].
type WriteState struct{ Time Time }

// StateWritten answers [WriteState] with the node's new files.
type StateWritten struct {
	Time  Time
	Files []StateFile
	// Changed is how many of their bytes are changes, and Live about how many all its state would take.
	Changed, Live int64
	Err           error
}

// StateFile names a stored file of state.
type StateFile struct {
	Name  string
	Bytes int64
	Mark  string // set on the last file of a checkpoint that the node has a local copy of
}

// CheckpointWritten answers [DoCheckpoint] once the checkpoint is durable.
type CheckpointWritten struct {
	Time Time
	Err  error
}

// ClearCheckpointData goes from the JobGenerator to itself and on to the Executors, which let go of what
// a replay up to Time would need. They reply with [CheckpointDataCleared].
type ClearCheckpointData struct{ Time Time }

// CheckpointDataCleared answers [ClearCheckpointData].
type CheckpointDataCleared struct{ Time Time }

// CleanupOldBatches asks the ReceiverTracker to forget the batches up to and including Time.
// The reply is [BatchesCleaned].
type CleanupOldBatches struct{ Time Time }

// BatchesCleaned answers [CleanupOldBatches].
type BatchesCleaned struct {
	Time Time
	Err  error
}

// BatchCommitted tells the job's owner that the batches up to Time will never run again.
type BatchCommitted struct{ Time Time }

// LastBatchDue tells the job's owner that the JobGenerator has reached its limit of batches, and
// leaves the last one to [StopGenerator].
type LastBatchDue struct{}

// StopGenerator asks the JobGenerator to run a last batch at once and commit it. The reply is
// [GeneratorStopped]. Send it after [ReceiversStopped].
type StopGenerator struct {
	// Final says that no run will continue this one, so windows must report what they hold.
	Final bool
	// HandOver says that other nodes go on at once, so the batches that have begun are the last.
	HandOver bool
}

// GeneratorStopped answers [StopGenerator].
type GeneratorStopped struct{}

// Failed tells the job's owner that an actor cannot go on. The actor ignores all later messages.
type Failed struct{ Err error }
