// Package keys makes the keys of the benchmark of state. bench/peers/flink/FlinkState.java makes the same ones.
package keys

import (
	"math/bits"
	"strconv"
)

// Draw returns the number of the key of update n, which is below count. With zipf, each doubling of the keys by
// rank gets the same share of the updates, as under Zipf's law with an exponent of 1.
func Draw(n, count uint64, zipf bool) uint64 {
	random := mix(n)
	if !zipf {
		return random % count
	}
	first := uint64(1) << (mix(random) % uint64(bits.Len64(count)))
	return (first - 1 + random%first) % count
}

// mix is SplitMix64, without the top bit.
func mix(n uint64) uint64 {
	z := (n + 1) * 0x9e3779b97f4a7c15
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return (z ^ z>>31) >> 1
}

// Append appends the name of a key.
func Append(dst []byte, key uint64) []byte { return strconv.AppendUint(append(dst, 'k'), key, 10) }
