package keygroup

import (
	"fmt"
	"math"
	"net/netip"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/testing/seeded"
)

type visit struct {
	User string
	_    float64
	Day  int32
	Paid bool
}

func groupFor[K comparable]() (func(K) int, error) {
	hash, err := Hash(reflect.TypeFor[K]())
	return func(k K) int { return Of(hash(raw.RefOf(&k))) }, err
}

func groupOf[K comparable](t require.TestingT, k K) int {
	group, err := groupFor[K]()
	require.NoError(t, err)
	return group(k)
}

// These values are the stored format. If one changes, saved state is filed under the wrong group.
func TestGoldenVectors(t *testing.T) {
	assert.Equal(t, 171, groupOf(t, 0))
	assert.Equal(t, 46, groupOf(t, 1))
	assert.Equal(t, 92, groupOf(t, -1))
	assert.Equal(t, 972, groupOf(t, int64(math.MinInt64)))
	assert.Equal(t, 715, groupOf(t, uint32(math.MaxUint32)))
	assert.Equal(t, 46, groupOf(t, true))
	assert.Equal(t, 422, groupOf(t, ""))
	assert.Equal(t, 1022, groupOf(t, "\x00"))
	assert.Equal(t, 1003, groupOf(t, "the"))
	assert.Equal(t, 348, groupOf(t, "millrace"))
	assert.Equal(t, 978, groupOf(t, "naïve"))
	assert.Equal(t, 704, groupOf(t, "0123456789abcde"))
	assert.Equal(t, 915, groupOf(t, "0123456789abcdef"))
	assert.Equal(t, 0, groupOf(t, struct{}{}))
	assert.Equal(t, 352, groupOf(t, [3]int16{1, -2, 3}))
	assert.Equal(t, 285, groupOf(t, visit{User: "ann", Day: -7, Paid: true}))
	assert.Equal(t, 87, groupOf(t, netip.Addr{}))
	assert.Equal(t, 732, groupOf(t, netip.MustParseAddr("10.0.0.1")))
	assert.Equal(t, 479, groupOf(t, netip.MustParseAddr("::ffff:10.0.0.1")))
	assert.Equal(t, 237, groupOf(t, netip.MustParseAddr("fe80::1%eth0")))
	assert.Equal(t, 578, groupOf(t, netip.MustParseAddrPort("10.0.0.1:80")))
	assert.Equal(t, 136, groupOf(t, netip.MustParsePrefix("10.0.0.1/8")))
}

func requireGroup[K comparable](t require.TestingT, want int, k K) {
	require.Equal(t, want, groupOf(t, k), "%T", k)
	require.Equal(t, want, groupOf(t, struct{ Field K }{k}), "%T in a struct", k)
}

func TestGroupsGoByValueNotByType(t *testing.T) {
	type (
		id   int32
		name string
		host netip.Addr
	)
	seeded.Check(t, func(t *rapid.T) {
		n := rapid.Int8().Draw(t, "n")
		want := OfInteger(raw.Packed{Lo: uint64(n)})
		requireGroup(t, want, n)
		requireGroup(t, want, int16(n))
		requireGroup(t, want, id(n))
		requireGroup(t, want, int(n))
		requireGroup(t, want, int64(n))

		u := uint8(n)
		want = groupOf(t, int(u))
		requireGroup(t, want, u)
		requireGroup(t, want, uint16(u))
		requireGroup(t, want, uint32(u))
		requireGroup(t, want, uint64(u))
		requireGroup(t, want, uint(u))
		requireGroup(t, want, uintptr(u))

		s := rapid.String().Draw(t, "s")
		requireGroup(t, groupOf(t, s), name(s))
		if len(s) <= raw.MaxPacked {
			requireGroup(t, OfString(raw.PackString(s)), s)
		}
		addr := netip.AddrFrom4([4]byte{u, 1, 2, 3})
		requireGroup(t, groupOf(t, addr), host(addr))
	})
}

func requireUnstable[K comparable](t *testing.T, _ K, cause, remedy string) {
	_, err := groupFor[K]()
	require.ErrorContains(t, err, cause)
	require.ErrorContains(t, err, remedy)
}

func TestUnstableKeysAreNamed(t *testing.T) {
	type (
		stamp time.Time
		span  struct{ Ends [2]struct{ At stamp } }
	)
	requireUnstable(t, new(int), "key has type *int", "an id")
	requireUnstable(t, make(chan int), "key has type chan int", "an id")
	requireUnstable(t, any(1), "key has type interface {}", "concrete type")
	requireUnstable(t, struct{ Price float32 }{1}, "key.Price has type float32", "scaled integer")
	requireUnstable(t, time.Unix(1, 0), "key has type time.Time", "UnixMilli")
	requireUnstable(t, span{}, "key.Ends[0].At has type keygroup.stamp", "UnixMilli")
}

func TestRegularKeysSpreadEvenly(t *testing.T) {
	requireEven(t, func(n int) int { return n })
	requireEven(t, func(n int) int64 { return int64(n) << 32 })
	requireEven(t, func(n int) int { return n * 1000 })
	requireEven(t, func(n int) string { return fmt.Sprintf("user-%09d", n) })
	requireEven(t, func(n int) [2]int { return [2]int{n / 300, n % 300} })
}

func requireEven[K comparable](t *testing.T, key func(int) K) {
	group, _ := groupFor[K]()
	counts := make([]int, Count)
	for n := range 100 * Count {
		counts[group(key(n))]++
	}
	require.Greater(t, slices.Min(counts), 55)
	require.Less(t, slices.Max(counts), 145)
}

func TestRangeIsTheInverseOfPartition(t *testing.T) {
	for _, parts := range []int{1, 2, 3, 7, 100, Count - 1, Count, Count + 5} {
		next := 0
		for part := range parts {
			from, to := Range(part, parts)
			require.Equal(t, next, from)
			for next = from; next < to; next++ {
				require.Equal(t, part, Partition(next, parts))
			}
		}
		require.Equal(t, Count, next)
	}
}

func BenchmarkGroup(b *testing.B) {
	benchmarkGroup(b, 12345)
	benchmarkGroup(b, "millrace")
	benchmarkGroup(b, visit{User: "ann"})
}

func benchmarkGroup[K comparable](b *testing.B, k K) {
	group, _ := groupFor[K]()
	b.Run(fmt.Sprintf("%T", k), func(b *testing.B) {
		for b.Loop() {
			group(k)
		}
	})
}
