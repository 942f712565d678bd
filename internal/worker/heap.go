package worker

import (
	"runtime"
	"runtime/metrics"
)

const (
	liveHeap    = "/gc/heap/live:bytes"
	scannedHeap = "/gc/scan/total:bytes"
)

// heapBytes returns a figure of the runtime, as of its latest collection.
func heapBytes(name string) int64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}

const (
	// worthCollecting is the least input, in bytes, whose release is followed by a collection.
	worthCollecting = 24 << 20
	// collectingGain is how many bytes that must free for each that the collector has to scan.
	collectingGain = 8
)

// collectAfter runs the collector if a batch has let go of much input, and the rest of the heap has few
// pointers. That takes a few milliseconds. Left to itself, the runtime would let the heap grow to twice
// the input in flight before it used that memory again.
func (w *Worker) collectAfter(released int64) {
	if released >= worthCollecting && released/collectingGain >= heapBytes(scannedHeap) {
		w.Go(runtime.GC)
	}
}
