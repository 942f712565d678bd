package codec

import (
	"errors"
	"math"
	"math/big"
	"net/netip"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/millrace/millrace/internal/testing/seeded"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](t require.TestingT) *Codec[T] {
	c, err := For[T]()
	require.NoError(t, err)
	return c
}

func encode[T any](t require.TestingT, v T) []byte {
	data, err := must[T](t).Append(nil, &v)
	require.NoError(t, err)
	return data
}

// through wipes the encoding afterwards, so that a result that aliases it is spoiled.
func through[T any](t require.TestingT, v T) (out T) {
	data := encode(t, v)
	require.NoError(t, must[T](t).Decode(data, &out))
	clear(data)
	return out
}

func survives[T any](t require.TestingT, v T) { require.Equal(t, v, through(t, v)) }

type (
	Label string
	Base  struct{ ID uint16 }
	Point struct {
		_    struct{} `cbor:",toarray"`
		X, Y int32
	}
	Numbered struct {
		A int8   `cbor:"1,keyasint"`
		B string `cbor:"-2,keyasint"`
		C bool   `cbor:"c d"`
	}
	Plain struct {
		Base
		Int    int
		Small  int16
		Uint   uint64
		Byte   uint8
		Single float32
		Double float64
		Label  Label
		Bytes  []byte
		Hash   [3]byte
		Pair   [2]string
		Points []Point
		Maybe  *Numbered
	}
	Tree struct {
		Name string
		Kids []*Tree
	}
)

func TestSameBytesAsTheLibrary(t *testing.T) {
	peer, err := cbor.EncOptions{NaNConvert: cbor.NaNConvertNone, InfConvert: cbor.InfConvertNone}.EncMode()
	require.NoError(t, err)
	seeded.Check(t, func(t *rapid.T) {
		vs := append([]Plain{}, rapid.SliceOfN(rapid.Make[Plain](), 0, 4).Draw(t, "values")...)
		want, err := peer.Marshal(vs)
		require.NoError(t, err)
		got, err := must[Plain](t).AppendSlice(nil, vs)
		require.NoError(t, err)
		require.Equal(t, want, got)
		back, err := must[Plain](t).DecodeSlice(want)
		require.NoError(t, err)
		require.Equal(t, vs, back)
	})
}

func TestMapsMeetTheLibrary(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		m := rapid.Make[map[Base]map[string][]int]().Draw(t, "map")
		survives(t, m)
		var theirs map[Base]map[string][]int
		require.NoError(t, library.Unmarshal(encode(t, m), &theirs))
		require.Equal(t, m, theirs)
	})
}

func TestAwkwardValuesSurvive(t *testing.T) {
	survives(t, "a\xff\x00")
	survives(t, []int64{math.MinInt64, math.MaxInt64, -1, -24, -25})
	survives(t, []float64{math.Inf(1), math.Inf(-1)})
	for _, bits := range []uint64{0x7ff8000000000123, 1 << 63} {
		require.Equal(t, bits, math.Float64bits(through(t, math.Float64frombits(bits))))
	}
	survives(t, [][]byte{nil, {}, {1}})
	survives(t, [][]string{nil, {}})
	survives(t, []map[int]int{nil, {}})
	survives(t, make([]struct{}, 200_000))
	survives(t, []*time.Time{nil, {}})
	survives(t, new(big.Int).Lsh(big.NewInt(-3), 100))
	survives(t, map[netip.Addr]int{netip.MustParseAddr("192.0.2.1"): 1})
	survives(t, Tree{"a", []*Tree{nil, {Name: "b"}}})

	huge := map[int32]bool{}
	for i := range int32(140_000) {
		huge[i] = true
	}
	require.Len(t, through(t, huge), len(huge))
}

func TestTimesKeepInstantAndOffset(t *testing.T) {
	survives(t, time.Time{})
	for _, year := range []int{-5, 1, 1890, 2026, 12000} {
		for _, offset := range []int{0, -60, 19800, -17762, 30 * 3600} {
			in := time.Date(year, 2, 3, 4, 5, 6, 123456789, time.FixedZone("x", offset))
			out := through(t, in)
			_, got := out.Zone()
			require.True(t, in.Equal(out), "%v became %v", in, out)
			require.Equal(t, offset, got)
		}
	}
}

func TestTagsNeverLoseData(t *testing.T) {
	type tagged struct {
		Hidden  int   `json:"-"`
		Renamed int   `json:"other"`
		Empty   []int `cbor:",omitempty"`
		cache   int   `cbor:"-"`
	}
	require.Equal(t, tagged{1, 2, []int{}, 0}, through(t, tagged{1, 2, []int{}, 3}))
	require.Equal(t, "{Hidden int; Renamed int; Empty []int}", must[tagged](t).Schema())
}

func TestEmbeddedEncodingDoesNotHideOtherFields(t *testing.T) {
	type stamped struct {
		time.Time
		*Base
		Count int
	}
	survives(t, stamped{time.Unix(5, 6).UTC(), nil, 7})
}

// blob and item keep the bytes that they are given.
type (
	blob struct{ data []byte }
	item struct{ data []byte }
)

var errBlob = errors.New("empty blob")

func (b *blob) MarshalBinary() ([]byte, error) {
	if b.data == nil {
		return nil, errBlob
	}
	return b.data, nil
}
func (b *blob) UnmarshalBinary(data []byte) error { b.data = data; return nil }
func (i *item) MarshalCBOR() ([]byte, error)      { return i.data, nil }
func (i *item) UnmarshalCBOR(data []byte) error   { i.data = data; return nil }

func TestOwnEncodings(t *testing.T) {
	survives(t, map[string]blob{"a": {[]byte("xyz")}})
	survives(t, []item{{[]byte{0x82, 1, 2}}, {[]byte{3}}})

	out, err := must[blob](t).Append([]byte("kept"), &blob{})
	require.ErrorIs(t, err, errBlob)
	require.Equal(t, "kept", string(out))
	_, err = must[item](t).Append(nil, &item{[]byte{0x82, 1}})
	require.ErrorContains(t, err, "item.MarshalCBOR")
}

func refusal[T any]() error {
	_, err := For[T]()
	return err
}

func TestRefusalsNameThePath(t *testing.T) {
	type inner struct{ secret int }
	type outer struct{ Items []inner }
	type shadowed struct {
		Base
		ID int
	}
	require.ErrorContains(t, refusal[outer](), "outer.Items[].secret is unexported and would be lost; export it")
	require.ErrorContains(t, refusal[map[string]any](), "value[] is an interface")
	require.ErrorContains(t, refusal[struct{ F func() }](), "value.F is a func()")
	require.ErrorContains(t, refusal[chan int](), "is a chan int")
	require.ErrorContains(t, refusal[complex128](), "two floats")
	require.ErrorContains(t, refusal[*[]int](), "use []int")
	require.ErrorContains(t, refusal[map[time.Time]int](), "keys that hold a time.Time")
	require.ErrorContains(t, refusal[map[[1]*int]int](), "keys that hold a *int")
	require.ErrorContains(t, refusal[shadowed](), "shadowed.ID is a second field")
	_ = inner{}.secret
}

func TestCycleIsAnError(t *testing.T) {
	loop := &Tree{}
	loop.Kids = []*Tree{loop, loop}
	_, err := must[Tree](t).Append(nil, loop)
	require.ErrorIs(t, err, errTooDeep)
}

func TestBadDataIsAnError(t *testing.T) {
	data := encode(t, Plain{Label: "abc", Points: []Point{{X: 1}}, Maybe: &Numbered{}})
	for n := range data {
		require.Error(t, must[Plain](t).Decode(data[:n], new(Plain)), "cut at %d", n)
	}
	require.ErrorContains(t, must[Plain](t).Decode(append(data, 0), new(Plain)), "1 bytes follow")
	require.ErrorContains(t, must[Base](t).Decode(data, new(Base)), `field "Int" is not in`)
	require.ErrorContains(t, must[int8](t).Decode(encode(t, 128), new(int8)), "does not fit")
	require.ErrorContains(t, must[uint8](t).Decode(encode(t, 256), new(uint8)), "does not fit")
	require.ErrorContains(t, must[uint](t).Decode(encode(t, -1), new(uint)), "want an unsigned integer")
	_, err := must[int](t).DecodeSlice(appendHead(nil, majorArray, 1<<60))
	require.ErrorContains(t, err, "unexpected EOF")
}

func FuzzDecode(f *testing.F) {
	type all struct {
		Plain
		When time.Time
		Tree map[string]Tree
		Own  *item
	}
	f.Add(encode(f, all{Tree: map[string]Tree{"a": {Kids: []*Tree{{}}}}, Own: &item{[]byte{1}}}))
	f.Add(encode(f, all{When: time.Unix(1, 2).In(time.FixedZone("x", 3))}))
	f.Fuzz(func(t *testing.T, data []byte) {
		var v all
		_, jsonErr := ToJSON(data)
		if must[all](t).Decode(data, &v) == nil {
			require.Len(t, through(t, v).Tree, len(v.Tree))
			if v.Own == nil {
				require.NoError(t, jsonErr)
			}
		}
	})
}

func TestPlainValuesDoNotAllocate(t *testing.T) {
	c, v := must[Plain](t), &Plain{Label: "abc", Points: make([]Point, 3), Maybe: &Numbered{}}
	buf := make([]byte, 0, 1024)
	require.Zero(t, testing.AllocsPerRun(10, func() { _, _ = c.Append(buf, v) }))
	points, data, p := must[Point](t), encode(t, Point{X: 1}), &Point{}
	require.Zero(t, testing.AllocsPerRun(10, func() { _ = points.Decode(data, p) }))
}

func TestToJSON(t *testing.T) {
	for want, data := range map[string][]byte{
		`{"1":-3,"-2":"x","c d":true}`:  encode(t, Numbered{-3, "x", true}),
		`{"{\"ID\":7}":"AQI="}`:         encode(t, map[Base][]byte{{7}: {1, 2}}),
		`["NaN","-Inf",1.5]`:            encode(t, []float64{math.NaN(), math.Inf(-1), 1.5}),
		`["1970-01-01T00:00:01Z",null]`: encode(t, []*time.Time{new(time.Unix(1, 0).UTC()), nil}),
		`18446744073709551616`:          encode(t, new(big.Int).Lsh(big.NewInt(1), 64)),
		`"a\ufffd"`:                     encode(t, "a\xff"),
		`[1,{"a":2}]`:                   {0x9f, 1, 0xbf, 0x61, 'a', 2, 0xff, 0xff},
	} {
		got, err := ToJSON(data)
		require.NoError(t, err)
		require.Equal(t, want, string(got))
	}
	_, err := ToJSON([]byte{0x82, 1})
	require.Error(t, err)
}
