package worker

import "github.com/millrace/millrace/internal/graph"

// Observer is told what a job does on this node, from many goroutines. Only Ended may block.
type Observer interface {
	// Starting gives the operators that will run, and Ended the job's error.
	Starting(g *graph.Graph, meters *Meters)
	Ended(err error)

	// Restoring begins an epoch, before it has any task, and Running says that it is ready for batches.
	Restoring(w *Worker)
	Restored(fraction float64)
	Running()

	// BatchStarted is followed by steps, one at a time, and by BatchCompleted unless one fails. A step
	// is an operator's Build, or a job. The vertex of the job that updates the state is nil.
	BatchStarted(b *Batch)
	Supplied(v *graph.Vertex, records int64)
	StepStarted(v *graph.Vertex, job bool)
	StepEnded(err error)
	BatchCompleted(b *Batch)

	// Failed gives an error that will be tried again, and Recovered says that a try has succeeded.
	Failed(v *graph.Vertex, err error)
	Recovered(v *graph.Vertex)
	SourceStarted(v *graph.Vertex)
	SourceStopped(v *graph.Vertex, err error)

	CheckpointStarted(t graph.Time)
	StateWritten(bytes int64)
	CheckpointCommitted(t graph.Time)
}

type nobody struct{}

func (nobody) Starting(*graph.Graph, *Meters)     {}
func (nobody) Ended(error)                        {}
func (nobody) Restoring(*Worker)                  {}
func (nobody) Restored(float64)                   {}
func (nobody) Running()                           {}
func (nobody) BatchStarted(*Batch)                {}
func (nobody) Supplied(*graph.Vertex, int64)      {}
func (nobody) StepStarted(*graph.Vertex, bool)    {}
func (nobody) StepEnded(error)                    {}
func (nobody) BatchCompleted(*Batch)              {}
func (nobody) Failed(*graph.Vertex, error)        {}
func (nobody) Recovered(*graph.Vertex)            {}
func (nobody) SourceStarted(*graph.Vertex)        {}
func (nobody) SourceStopped(*graph.Vertex, error) {}
func (nobody) CheckpointStarted(graph.Time)       {}
func (nobody) StateWritten(int64)                 {}
func (nobody) CheckpointCommitted(graph.Time)     {}
