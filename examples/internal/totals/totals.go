// Package totals is the pipeline that the recoverable and cluster examples share.
package totals

import (
	"fmt"

	"github.com/millrace/millrace/dstream"
)

// Write keeps a running count of each word in lines. For the words of each batch it writes
// "word<TAB>count in this batch<TAB>running total" to a file in dir.
func Write(lines *dstream.DStream[string], dir string) {
	words := dstream.FlatMapAppend(lines, dstream.AppendFields)
	rows, _ := dstream.MapWithState(dstream.CountByValue(words), addToTotal)
	// A checkpoint files state and outputs under their names, so these two outlast any edit.
	rows.Named("totals").WriteTo(dstream.TextSink[string](dir)).Named("counts")
}

func addToTotal(word string, count int, state *dstream.State[int64]) (row string, ok bool) {
	total, _ := state.Get()
	total += int64(count)
	state.Update(total)
	return fmt.Sprintf("%s\t%d\t%d", word, count, total), true
}
