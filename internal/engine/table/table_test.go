package table

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/millrace/millrace/internal/engine/keygroup"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/record"
)

type (
	name   string
	level  int16
	plain  struct{ A, B uint64 }
	padded struct {
		A int8
		B int64
	}
	mixed struct {
		Name string
		N    int
	}
)

// word gives strings of 0 to 20 bytes, many of which differ only in trailing NULs.
func word(n int) string {
	if n < 21 {
		return strings.Repeat("\x00", n)
	}
	return (fmt.Sprint(n/4) + strings.Repeat("\x00", 20))[:[]int{5, 8, 15, 16}[n%4]]
}

func TestTablesMatchAGoMap(t *testing.T) {
	checkKeys(t, word)
	checkKeys(t, func(n int) name { return name(word(n)) })
	checkKeys(t, func(n int) int { return (n - 5) << 20 })
	checkKeys(t, func(n int) int8 { return int8(n) })
	checkKeys(t, func(n int) level { return level(-n) })
	checkKeys(t, func(n int) uint32 { return ^uint32(n) })
	checkKeys(t, func(n int) bool { return n%2 == 0 })
	checkKeys(t, func(int) struct{} { return struct{}{} })
	checkKeys(t, func(n int) [3]byte { return [3]byte{byte(n), 0, byte(n >> 8)} })
	checkKeys(t, func(n int) plain { return plain{uint64(n / 2), uint64(n%2) * raw.TooLong} })
	checkKeys(t, func(n int) padded { return padded{int8(n), int64(n >> 8)} })
	checkKeys(t, func(n int) mixed { return mixed{word(n / 2), n % 2} })
	checkKeys(t, func(n int) float64 { return math.Copysign(float64(n/2), float64(n%2)-1) })
	checkKeys(t, func(n int) netip.Addr { return netip.AddrFrom4([4]byte{10, 0, byte(n >> 8), byte(n)}) })
}

func checkKeys[K comparable](t *testing.T, key func(int) K) {
	t.Run(fmt.Sprintf("%T", key(0)), func(t *testing.T) {
		t.Run("Map", rapid.MakeCheck(func(t *rapid.T) { checkMap(t, key) }))
		t.Run("Combiner", rapid.MakeCheck(func(t *rapid.T) { checkCombiner(t, key) }))
	})
}

func drawChunk[K comparable](t *rapid.T, key func(int) K) []record.Pair[K, int] {
	rng := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	distinct := rapid.SampledFrom([]int{3, 40, 2000}).Draw(t, "distinct")
	chunk := make([]record.Pair[K, int], rapid.SampledFrom([]int{0, 1, 20, stride, 2*stride + 1}).Draw(t, "records"))
	for i := range chunk {
		chunk[i] = record.Pair[K, int]{Key: key(rng.IntN(distinct)), Value: rng.Int()}
	}
	return chunk
}

// expect is a cheap require, for checks that run millions of times.
func expect[T comparable](t *rapid.T, want, got T) {
	if want != got {
		t.Helper()
		t.Fatalf("got %v, want %v", got, want)
	}
}

func checkMap[K comparable](t *rapid.T, key func(int) K) {
	m, numbers := newMap[K](), map[K]int{}
	inserted := func(k K, i int) {
		if known, ok := numbers[k]; ok {
			expect(t, known, i)
			return
		}
		expect(t, record.Pair[K, int]{Key: k}, *m.at(i))
		numbers[k], m.at(i).Value = i, i+1
	}
	for range 10 {
		chunk := drawChunk(t, key)
		switch rapid.SampledFrom([]string{"insert", "insertAll", "delete", "grow", "reset"}).Draw(t, "step") {
		case "insert":
			for _, p := range chunk {
				_, known := numbers[p.Key]
				i, added := m.insert(p.Key)
				expect(t, !known, added)
				inserted(p.Key, i)
			}
		case "insertAll":
			got := m.InsertAll(keysOf(chunk), []int32{-1})[1:]
			for i, p := range chunk {
				inserted(p.Key, int(got[i]))
			}
		case "delete":
			for i := range m.All() {
				p := m.at(i)
				if (i+len(chunk))%3 != 0 {
					delete(numbers, p.Key)
					m.Delete(i)
				}
			}
		case "grow":
			m.Grow(10 * len(chunk))
		case "reset":
			m.Reset()
			clear(numbers)
		}
		for _, p := range chunk {
			_, known := numbers[p.Key]
			expect(t, known, m.find(p.Key) >= 0)
		}
		seen := 0
		for i := range m.All() {
			p := m.at(i)
			expect(t, [3]int{i, i, i}, [3]int{numbers[p.Key], m.find(p.Key), p.Value - 1})
			seen++
		}
		expect(t, [2]int{len(numbers), len(numbers)}, [2]int{seen, m.Len()})
	}
}

// mix is sensitive to the order of its arguments and of its calls.
func mix(old, next int) int { return old*31 + next }

var mixing = reducing(mix)

func checkCombiner[K comparable](t *rapid.T, key func(int) K) {
	mapper, reducer := newCombiner[K](), newCombiner[K]()
	buckets := make([]*Bucket, rapid.IntRange(1, 3).Draw(t, "buckets"))
	for i := range buckets {
		buckets[i] = new(Bucket)
	}
	fold := func(model map[K]int, k K, first, next int) {
		if old, ok := model[k]; ok {
			first = mix(old, next)
		}
		model[k] = first
	}
	for range 2 {
		total := map[K]int{}
		for range 2 {
			model := map[K]int{}
			reduced, folded := drawChunk(t, key), drawChunk(t, key)
			mapper.fold(reduced, mixing)
			for _, p := range reduced {
				fold(model, p.Key, p.Value, p.Value)
			}
			mapper.fold(folded, NewFolder(func(v int) int { return -v }, mix))
			for _, p := range folded {
				fold(model, p.Key, -p.Value, p.Value)
			}
			expect(t, len(model), mapper.Len())
			mapper.Split(buckets)
			expect(t, 0, mapper.Len())

			var sent []record.Pair[K, int]
			for part, b := range buckets {
				sent = append(sent, raw.As[record.Pair[K, int]](b.Pairs())...)
				for _, p := range sent[len(sent)-b.Len():] {
					expect(t, part, keygroup.Partition(keygroup.Of(KeyFor[K]().Stable(raw.RefOf(&p.Key))), len(buckets)))
					fold(total, p.Key, p.Value, p.Value)
				}
				reducer.Merge(b, mixing)
				b.Reset()
			}
			expectPairs(t, model, sent)
		}
		expectPairs(t, total, reducer.drain())
	}
}

// expectPairs empties want.
func expectPairs[K comparable](t *rapid.T, want map[K]int, got []record.Pair[K, int]) {
	expect(t, len(want), len(got))
	for _, p := range got {
		expect(t, want[p.Key], p.Value)
		delete(want, p.Key)
	}
	expect(t, 0, len(want))
}

func numbered(n int, format string) []record.Pair[string, int] {
	pairs := make([]record.Pair[string, int], n)
	for i := range pairs {
		pairs[i] = record.Pair[string, int]{Key: fmt.Sprintf(format, i), Value: i}
	}
	return pairs
}

// So many keys also make some of them share a tag.
func TestPairsLeaveInOrderOfArrival(t *testing.T) {
	for _, format := range []string{"%d", "%20d"} {
		pairs, c := numbered(150_000, format), newCombiner[string]()
		c.fold(pairs, mixing)
		c.fold(pairs, reducing(func(old, _ int) int { return old }))
		require.True(t, slices.Equal(pairs, c.drain()))
	}
}

func TestKeysAreCopiesThatNeverChange(t *testing.T) {
	c := newCombiner[string]()
	var got, want []record.Pair[string, int]
	for batch := range 100 {
		block := fmt.Appendf(nil, "%-20d", batch)
		for _, key := range [][]byte{block[:batch%16], block} {
			c.fold([]record.Pair[string, int]{{Key: raw.String(key)}}, mixing)
			want = append(want, record.Pair[string, int]{Key: string(key)})
		}
		clear(block)
		got = append(got, c.drain()...)
	}
	require.Equal(t, want, got)
}

func TestMemoryIsGivenBackAfterLongLowUse(t *testing.T) {
	c, b := newCombiner[string](), new(Bucket)
	round := func(n int) (capacities []int) {
		c.fold(append(numbered(n, "%d"), numbered(n, "%20d")...), mixing)
		c.Split([]*Bucket{b})
		require.Equal(t, 2*n, b.Len())
		b.Reset()
		return []int{c.packed.index.room(), c.packed.entries.Cap, c.rest.index.room(), b.packed.Cap, b.rest.Cap}
	}
	large := round(5000)
	for range patience - 1 {
		require.Equal(t, large, round(10))
	}
	require.Less(t, slices.Max(round(10)), 100)
	require.Less(t, slices.Max(round(10)), 100)
}

func TestMapStaysSmallUnderChurn(t *testing.T) {
	const live = 1000
	m := newMap[int]()
	for k := range 200 * live {
		m.insert(k)
		if k >= live {
			m.Delete(m.find(k - live))
		}
	}
	require.Equal(t, live, m.Len())
	require.Equal(t, live+1, m.entries.Len)
	require.LessOrEqual(t, m.index.room(), 4*live)
}

// At this load, random hashes leave about 4% of the keys outside their own group.
func TestRegularKeysDoNotCluster(t *testing.T) {
	for name, key := range map[string]func(uint64) raw.Packed{
		"consecutive": func(n uint64) raw.Packed { return raw.Packed{Lo: n} },
		"high bits":   func(n uint64) raw.Packed { return raw.Packed{Lo: n << 44} },
		"grid":        func(n uint64) raw.Packed { return raw.Packed{Lo: n >> 7, Hi: n & 127} },
		"ids":         func(n uint64) raw.Packed { return raw.PackString(fmt.Sprintf("user-%09d", n)) },
	} {
		x, displaced := newIndex(1<<14), 0
		for n := range x.room() {
			hash := key(uint64(n)).Hash()
			if full(x.group(hash)) {
				displaced++
			}
			x.add(hash, n)
		}
		require.Less(t, displaced, x.room()/5, name)
	}
}

func TestASteadyBatchDoesNotAllocate(t *testing.T) {
	pairs, buckets := numbered(1000, "%d"), []*Bucket{{}, {}}
	c := newCombiner[string]()
	require.Zero(t, testing.AllocsPerRun(5, func() {
		c.fold(pairs, mixing)
		c.Split(buckets)
		for _, b := range buckets {
			c.Merge(b, mixing)
			b.Reset()
		}
		c.reset()
	}))
}

func TestKeysThatCannotBeStoredStillHaveAPartition(t *testing.T) {
	key, first, second := KeyFor[any](), any(1.5), any(1.5)
	require.ErrorContains(t, key.Err, "interface")
	require.Equal(t, key.Partition(raw.RefOf(&first), 100), key.Partition(raw.RefOf(&second), 100))
}

func TestNaNIsANewKeyEachTime(t *testing.T) {
	c := newCombiner[float64]()
	c.fold([]record.Pair[float64, int]{{Key: math.NaN()}, {Key: math.NaN()}}, mixing)
	require.Equal(t, 2, c.Len())

	m := newMap[float64]()
	i, _ := m.insert(math.NaN())
	require.Equal(t, -1, m.find(math.NaN()))
	m.Delete(i)
	require.Zero(t, m.Len())
}
