package operator

import (
	"context"

	"github.com/millrace/millrace/internal/graph"
)

// Watermarks returns a function that gives the watermarks of an operator's input, as [graph.Timed] does.
// It is nil unless all the records come from streams with event time, through operators that hold none back.
func Watermarks(c *graph.Context) func(context.Context) (graph.Watermarks, error) {
	streams := timedInputs(c)
	if len(streams) == 0 {
		return nil
	}
	return func(ctx context.Context) (least graph.Watermarks, _ error) {
		for i, stream := range streams {
			marks, err := stream.Watermarks(ctx)
			if err != nil {
				return least, err
			}
			if i == 0 || marks.Before.Before(least.Before) {
				least.Before = marks.Before
			}
			if i == 0 || marks.After.Before(least.After) {
				least.After = marks.After
			}
		}
		return least, nil
	}
}

func timedInputs(c *graph.Context) (all []graph.Timed) {
	for i, parent := range c.Parents {
		var own []graph.Timed
		switch parent := parent.(type) {
		case graph.Timed:
			own = []graph.Timed{parent}
		case stateless:
			own = timedInputs(parent.Context)
		}
		if len(own) == 0 || c.Inputs[i].Port != 0 { // an aside, such as the late records, has no watermark
			return nil
		}
		all = append(all, own...)
	}
	return all
}
