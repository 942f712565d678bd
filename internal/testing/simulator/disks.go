package simulator

import (
	"fmt"
	"math/rand/v2"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/internal/testing/memdisk"
)

// drawDisk returns the options, if any, that have the next process keep its state on disk, and says which.
// Half of the seeds use disks. A process then mostly finds the one that an earlier process has left.
func (w *world) drawDisk() ([]dstream.Option, string) {
	draw := rand.New(rand.NewPCG(w.Seed, 1<<32+uint64(w.started)))
	if rand.New(rand.NewPCG(w.Seed, 1<<32)).IntN(2) == 0 || draw.IntN(6) == 0 {
		return nil, "state in memory"
	}
	slot := w.started % w.nodes
	if w.disks[slot] == nil || draw.IntN(6) == 0 {
		w.disks[slot] = memdisk.New([]int64{1, 1 << 10, 8 << 10}[draw.IntN(3)])
	}
	disk := w.disks[slot]
	return []dstream.Option{disk.Option()}, fmt.Sprintf("state on disk %d past %d bytes", slot, disk.Memory())
}
