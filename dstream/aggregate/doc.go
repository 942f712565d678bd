// Package aggregate has ready summaries of many values: [Sum], [Min], [Max], [Mean], [Top] and [Distinct], which
// are exact, and the sketches [ApproxDistinct] and [Quantiles], whose size does not grow with the input.
//
// Begin with eventtime.Summarize, which takes one of them, or a struct of several to work them all out in one
// pass. Each starts as its zero value, takes values with Add and another summary with Merge, and can be stored
// in a checkpoint, so it also serves as the state of any other operator.
//
// No result depends on the order of adds and merges, except for the rounding of sums of floats. A summary
// may be read from several goroutines, and changed by one. A copy made by assignment shares its memory.
package aggregate
