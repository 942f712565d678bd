//go:build !linux

package headroom

import "math"

// unmapped returns how many more bytes the process may map.
func unmapped() int64 { return math.MaxInt64 }
