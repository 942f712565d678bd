// Package headroom tells how much more memory the process can take before it is killed, or before the
// Go runtime ends it for want of memory.
package headroom

import (
	"math"
	"runtime/metrics"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// resident is the limit of the container, or else the machine's memory.
var resident = sync.OnceValue(func() int64 {
	limit := uint64(math.MaxInt64)
	for _, read := range []memlimit.Provider{memlimit.FromCgroup, memlimit.FromSystem} {
		bytes, err := read()
		if err == nil {
			limit = min(limit, bytes)
		}
	}
	return int64(limit)
})

// Read returns the bytes that the Go runtime has in use, and the most that it could have.
func Read() (used, limit int64) {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	mapped, released := int64(samples[0].Value.Uint64()), int64(samples[1].Value.Uint64())
	return mapped - released, mapped + min(resident()-mapped, unmapped())
}
