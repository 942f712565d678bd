package headroom

import (
	"fmt"
	"math"
	"os"
	"sync"
	"syscall"
)

// ulimits are what ulimit -v and ulimit -d have set.
var ulimits = sync.OnceValues(func() (space, data int64) {
	return rlimit(syscall.RLIMIT_AS), rlimit(syscall.RLIMIT_DATA)
})

func rlimit(resource int) int64 {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(resource, &limit); err != nil {
		return math.MaxInt64
	}
	return int64(min(limit.Cur, math.MaxInt64))
}

// arena is the step by which the Go runtime takes address space for its heap.
const arena = 64 << 20

// unmapped returns how many more bytes the process may map.
func unmapped() int64 {
	maxSpace, maxData := ulimits()
	if min(maxSpace, maxData) == math.MaxInt64 {
		return math.MaxInt64
	}
	var space, data, other int64 // in pages
	statm, _ := os.ReadFile("/proc/self/statm")
	if _, err := fmt.Sscan(string(statm), &space, &other, &other, &other, &other, &data); err != nil {
		return math.MaxInt64
	}
	page := int64(os.Getpagesize())
	return min(maxSpace-space*page-arena, maxData-data*page)
}
