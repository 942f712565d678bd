package event

import (
	"time"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/watermark"
)

// folder sums up panes and puts out results, for one partition.
type folder struct {
	*aggregation
	sum, other raw.Ref // scratch space: two accumulators
	notBefore  int64   // the earliest time that a result may have
}

func (a *aggregation) newFolder() *folder {
	return &folder{aggregation: a, sum: a.acc.New(), other: a.acc.New(), notBefore: watermark.Never}
}

func endOf(panes state.Items, j int) int64 { return *raw.At[int64](panes.Value(j)) }

func (f *folder) accOf(panes state.Items, j int) raw.Ref { return panes.Value(j).Add(f.accAt) }

var onlyPane = []int32{0}

// addOne adds the only record of a chunk to acc.
func (f *folder) addOne(acc raw.Ref, chunk raw.Slice) {
	f.add(raw.Column{First: acc, Len: 1}, onlyPane, chunk)
}

// copyAcc sets dst to an accumulator that shares nothing that can change with acc.
func (f *folder) copyAcc(dst, acc raw.Ref) {
	f.acc.Move(dst, acc)
	f.fresh.One(dst)
}

// mergeCopy merges other into acc, and leaves other as it is.
func (f *folder) mergeCopy(acc, other raw.Ref) {
	f.copyAcc(f.other, other)
	f.merge(acc, f.other)
}

// sumEach sets f.sum to the sum of panes.
func (f *folder) sumEach(panes state.Items) {
	f.copyAcc(f.sum, f.accOf(panes, 0))
	for j := 1; j < panes.Len(); j++ {
		f.mergeCopy(f.sum, f.accOf(panes, j))
	}
}

// emit puts out the result of acc, which nothing else refers to.
func (f *folder) emit(out *engine.Emitter, key raw.Ref, start, end int64, acc raw.Ref, closed bool) {
	result := f.emitEmpty(out, key, start, end)
	*raw.At[bool](f.closedResult.In(result)) = closed
	f.result(acc, f.value.In(result))
}

// emitEmpty puts out a result with no value, and returns it.
func (f *folder) emitEmpty(out *engine.Emitter, key raw.Ref, start, end int64) raw.Ref {
	result := add(out, max(end-1, f.notBefore), f.valueAt)
	f.key.Move(result, key)
	*raw.At[time.Time](f.start.In(result)), *raw.At[time.Time](f.end.In(result)) = instant(start), instant(end)
	return result
}
