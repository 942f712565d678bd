package messages

// StartReceiver asks a Receiver to register and to start its source. The reply is
// [ReceiverStarted]. A second one starts nothing.
type StartReceiver struct{}

// ReceiverStarted answers [StartReceiver].
type ReceiverStarted struct{}

// RegisterReceiver tells the ReceiverTracker that the sender receives for a stream.
type RegisterReceiver struct{ Stream string }

// PutBlock asks the BlockManager to store a block. The reply is [BlockStored].
type PutBlock struct {
	Info  ReceivedBlockInfo
	Block Block
}

// BlockStored answers [PutBlock]. Info has a location if the block was logged.
type BlockStored struct {
	Info ReceivedBlockInfo
	Err  error
}

// AddBlock asks the ReceiverTracker to queue a stored block for the next batch. The reply is
// [BlockAdded]. Adding a block again changes nothing.
type AddBlock struct{ Info ReceivedBlockInfo }

// BlockAdded answers [AddBlock]. Without an error it is the block's acknowledgement.
type BlockAdded struct {
	ID  BlockID
	Err error
}

// SealBlocks asks a Receiver to add its partial blocks, because a batch is due. The reply is
// [BlocksSealed].
type SealBlocks struct{ Time Time }

// BlocksSealed answers [SealBlocks], after the [AddBlock] of every block that it sealed.
type BlocksSealed struct {
	Time       Time
	Partitions []PartitionStatus
}

// ReceiverEnded tells the ReceiverTracker that the sender's input has ended, and that all of
// it is acknowledged.
type ReceiverEnded struct{}

// InputEnded tells the job's owner that every Receiver of a stream has ended.
type InputEnded struct{ Stream string }

// StopReceivers asks the ReceiverTracker to stop all input. The reply is [ReceiversStopped].
type StopReceivers struct{}

// ReceiversStopped answers [StopReceivers] once every Receiver has stopped.
type ReceiversStopped struct{}

// StopReceiver asks a Receiver to end its source and add what that holds. The reply is
// [ReceiverStopped].
type StopReceiver struct{}

// ReceiverStopped answers [StopReceiver] once the last block is acknowledged.
type ReceiverStopped struct{}

// ReleaseBlocks has the BlockManager free the memory of blocks whose batch has completed, so that sources
// can go on while its checkpoint is written. What is on disk stays until [RemoveBlocks].
type ReleaseBlocks struct{ IDs []BlockID }

// RemoveBlocks asks the BlockManager to drop all that is left of blocks whose batches have committed.
type RemoveBlocks struct {
	IDs []BlockID
	// Confirm asks for the reply [BlocksRemoved].
	Confirm bool
}

// BlocksRemoved answers [RemoveBlocks], once those blocks and all that were named before them are gone.
type BlocksRemoved struct{}
