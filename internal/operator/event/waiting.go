package event

import (
	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/watermark"
)

// waiting holds the records of one input and partition, in order of time, until the watermark has
// passed them. Records of one time stay in the order in which they came.
type waiting struct {
	*state.SeriesPart
	agenda  *state.Agenda // each key's first record
	pair    keyedRecord
	detach  clone.Func
	entries []int32
}

// waitingSpec declares the table for the records in such pairs.
func waitingSpec(name string, k Keyer, pair keyedRecord) state.Spec {
	return state.Spec{Name: name, Shape: state.SeriesShape, Key: k.key, Value: pair.value.Type, Timing: "the first record", Timebound: true}
}

func newWaiting(held *state.SeriesPart, pair keyedRecord) *waiting {
	agenda := held.NewAgenda(func(i int) int64 { return held.Items(i).At(0) })
	return &waiting{SeriesPart: held, agenda: agenda, pair: pair, detach: clone.Value(pair.value.Type)}
}

// complete returns the latest time for which all records have come. One may still come at the watermark.
func complete(mark int64) int64 {
	if mark == watermark.Never || mark == watermark.Forever {
		return mark
	}
	return mark - 1
}

func (w *waiting) take(chunk raw.Slice) {
	w.entries = w.InsertAll(w.pair.Column(chunk, 0), w.entries[:0])
	for n, i := range w.entries {
		pair := w.pair.At(chunk, n)
		own := w.Append(int(i), w.pair.at(pair))
		w.pair.value.Move(own, w.pair.value.In(pair))
		w.detach.One(own)
		w.Touch(int(i))
	}
}

// eachDue calls due for each key that has a record up to a time. The caller must then release those.
func (w *waiting) eachDue(upTo int64, due func(i int)) {
	w.Arrange(nil)
	w.agenda.Wake(upTo)
	for i := range w.Touched() {
		if first := w.Items(i).At(0); first > upTo {
			w.agenda.Set(i, first)
		} else {
			due(i)
		}
	}
}

// release drops the first n records of key i.
func (w *waiting) release(i, n int) {
	if records := w.Items(i); n < records.Len() {
		w.agenda.Set(i, records.At(n))
	}
	w.Expire(i, n)
}
