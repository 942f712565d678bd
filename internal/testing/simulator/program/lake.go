package program

import (
	"fmt"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/lake"
)

// Line returns a row as a lake's files have it.
func Line(r Row) string { return r.Key[:min(len(r.Key), 1)] + fmt.Sprint(r) }

// addLake may write the rows of a sink to files as well.
func (b *builder) addLake(s *stream, sink string) {
	if b.rand.IntN(2) == 0 {
		return
	}
	b.Mirrored = sink
	b.begin(s, &stream{name: "files"})
	out := lake.Output[string]{Place: b.outside.Place(), Format: lake.Lines(), RollAge: b.duration("age", 8, Interval)}
	if b.maybe("small files") {
		out.RollSize = 500
	}
	if b.maybe("partitioned") {
		out.Partition = []lake.Partition[string]{lake.By("key", func(line string) string { return line[:1] })}
	}
	lake.Write(dstream.Map(s.rows, Line), out).Named("files")
	b.end(lakeName)
}

const lakeName = "lake.Write"
