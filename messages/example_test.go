package messages_test

import (
	"fmt"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/millrace/millrace/actors"
	"github.com/millrace/millrace/messages"
)

// A block that is added before an allocation is in that batch.
func Example() {
	root := actor.NewActorSystem().Root
	tracker := root.Spawn(actors.ReceiverTracker(actors.ReceiverTrackerConfig{}))
	defer root.Stop(tracker)

	block := messages.ReceivedBlockInfo{ID: messages.BlockID{Stream: "clicks", Seq: 1}, Records: 3}
	root.Send(tracker, messages.AddBlock{Info: block})
	reply, err := root.RequestFuture(tracker, messages.AllocateBlocks{Time: 1000}, time.Minute).Result()
	if allocated, ok := reply.(messages.BlocksAllocated); ok {
		fmt.Println(allocated.Batch.Time, allocated.Batch.Blocks[0].Records, err)
	}
	// Output: 1000 3 <nil>
}
