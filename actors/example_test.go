package actors_test

import (
	"context"
	"fmt"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/millrace/millrace/actors"
	"github.com/millrace/millrace/messages"
)

// A scheduler runs a batch's jobs in order, and then reports the batch complete.
func ExampleJobScheduler() {
	root := actor.NewActorSystem().Root
	executor := root.Spawn(actors.Executor(actors.ExecutorConfig{
		Run: func(_ context.Context, task messages.RunTask) error {
			fmt.Println("running", task.Job.Name)
			return nil
		},
	}))
	defer root.Stop(executor)
	scheduler := root.Spawn(actors.JobScheduler(actors.JobSchedulerConfig{Executors: []*actor.PID{executor}}))
	defer root.Stop(scheduler)

	jobs := []messages.Job{{Index: 0, Name: "state"}, {Index: 1, Name: "Print"}}
	reply, err := root.RequestFuture(scheduler, messages.SubmitJobSet{Time: 1000, Jobs: jobs}, time.Minute).Result()
	fmt.Printf("%T %v\n", reply, err)
	// Output:
	// running state
	// running Print
	// messages.BatchCompleted <nil>
}
