package raw

import (
	"encoding/binary"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/millrace/millrace/internal/testing/seeded"
)

// slowPack follows the definition of Packed.
func slowPack(s string) Packed {
	if len(s) > MaxPacked {
		return Packed{Hi: TooLong}
	}
	var b [16]byte
	b[15] = byte(copy(b[:], s))
	return Packed{binary.LittleEndian.Uint64(b[:]), binary.LittleEndian.Uint64(b[8:])}
}

func requirePacks(t require.TestingT, strs ...string) {
	n := len(strs)
	type row struct {
		Key   string
		Value [3]int
	}
	chunk := make([]row, n)
	wantKeys, wantHashes := make([]Packed, n+1), make([]uint32, n+1) // the extra one must stay zero
	for i, s := range strs {
		chunk[i].Key, wantKeys[i], wantHashes[i] = s, slowPack(s), slowPack(s).Hash()
	}
	keys, hashes := make([]Packed, n+1), make([]uint32, n+1)
	PackKeys(KindString, unsafe.Sizeof(""), TypeFor[row]().Column(Erase(chunk), 0), keys)
	HashAll(keys[:n], hashes)
	require.Equal(t, wantKeys, keys)
	require.Equal(t, wantHashes, hashes)

	clear(keys)
	packStringsPortable(unsafe.Pointer(unsafe.SliceData(chunk)), unsafe.Sizeof(chunk[0]), keys[:n])
	require.Equal(t, wantKeys, keys)
	for i, s := range strs {
		require.Equal(t, wantKeys[i], PackString(s))
	}
}

func TestEveryFormPacksStringsAlike(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		text := string(rapid.SliceOfN(rapid.Byte(), 300, 300).Draw(t, "text"))
		var strs []string
		for i, n := range rapid.SliceOfN(rapid.OneOf(rapid.IntRange(0, 17), rapid.IntRange(250, 260)), 0, 40).Draw(t, "lengths") {
			strs = append(strs, text[i:i+n])
		}
		requirePacks(t, strs...)
	})
}

func TestEveryFormProbesAlike(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		rng := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		index := make([]Group, 1<<rapid.IntRange(0, 5).Draw(t, "bits"))
		room := uint32(2 * len(index))
		entries := make([]Packed, rng.Uint32N(room+1))
		hash := func() uint32 { return rng.Uint32N(4*room) | HashBit } // few tags, so that they repeat
		for e := range entries {
			index[rng.IntN(len(index))][rng.IntN(4)] = hash()&^(room-1) | uint32(e)
		}
		n := rng.IntN(50)
		hashes, want := make([]uint32, n), make([]uint32, n+1)
		for i := range hashes {
			hashes[i], want[i] = hash(), uint32(len(entries))
			for _, word := range index[hashes[i]%uint32(len(index))] {
				if word/room == hashes[i]/room {
					want[i] = min(want[i], word%room)
				}
			}
		}
		found := make([]uint32, n+1)
		Probe(index, hashes, found, TypeFor[Packed]().Column(Erase(entries), 0))
		require.Equal(t, want, found)
		clear(found)
		probePortable(index, hashes, found[:n], unsafe.Pointer(unsafe.SliceData(entries)), 16, uint32(len(entries)))
		require.Equal(t, want, found)
	})
}

func TestOnlyKeysThatCompareAsBytesArePlain(t *testing.T) {
	require.Equal(t, KindPlain, KindOf(reflect.TypeFor[struct {
		A int32
		B [4]bool
	}]()))
	require.Equal(t, KindOther, KindOf(reflect.TypeFor[struct {
		A int32
		B bool
	}]()))
	require.Equal(t, KindOther, KindOf(reflect.TypeFor[struct{ A, _ int }]()))
	require.Equal(t, KindOther, KindOf(reflect.TypeFor[[17]byte]()))
	require.Equal(t, KindOther, KindOf(reflect.TypeFor[float64]()))
	require.Equal(t, KindOther, KindOf(reflect.TypeFor[*int]()))
	require.Equal(t, KindOther, KindOf(reflect.TypeFor[any]()))
}

func TestLinesAreThoseOfStringsSplit(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		rng, text := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)), make([]byte, rapid.IntRange(0, 70_000).Draw(t, "size"))
		length := rapid.SampledFrom([]int{1, 2, 10, 60, 1000}).Draw(t, "mean length")
		for i := range text {
			text[i] = "\nx"[min(rng.IntN(length), 1)]
		}
		limit := rapid.IntRange(0, 600).Draw(t, "limit")
		lines, rest := Lines([]string{"kept"}, string(text), limit)
		require.LessOrEqual(t, len(lines)-1, limit)
		require.Equal(t, strings.SplitN("kept\n"+string(text), "\n", len(lines)+1), append(lines, rest))
	})
}
