package codec

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestSchemas(t *testing.T) {
	type nest map[string]nest
	for want, got := range map[string]string{
		`{#1 int8; #-2 string; "c d" bool}`: must[Numbered](t).Schema(),
		`[](X int32; Y int32)`:              must[[]Point](t).Schema(),
		`@1={Name string; Kids []*@1}`:      must[Tree](t).Schema(),
		`@1=map[string]@1`:                  must[nest](t).Schema(),
		`map[[2]byte][3]time.Time`:          must[map[[2]byte][3]time.Time](t).Schema(),
		`{ID uint16; A blob; B []byte; C {}}`: must[struct {
			Base
			A blob
			B []byte
			C struct{}
		}](t).Schema(),
	} {
		require.Equal(t, want, got)
		parsed, err := parseSchema(got)
		require.NoError(t, err)
		require.Equal(t, want, parsed.String())
		require.NoError(t, Compatible(got, got))
	}
}

func TestCompatible(t *testing.T) {
	for _, c := range []struct{ stored, current, fault string }{
		{"{A int8; B []{C uint32}}", "{N bool; B []{D string; C int64}; A int}", ""},
		{"map[uint8]*int", "map[uint16]*int64", ""},
		{"(X int)", "(X int; Y int)", ""},
		{"@1={Next *@1}", "{Next *@1={N int; Next *@1}}", ""},
		{"@1={N int; Next *@1}", "{N int; Next *@1={Next *@1}}", "value.Next.N was stored as int and is missing"},
		{"{A []{B int64}}", "{A []{B int32}}", "value.A[].B was stored as int64 and is now int32"},
		{"(X int; Y int)", "(Y int; X int)", "value.X is stored by position"},
		{"{X int}", "(X int)", "stored as {X int} and is now (X int)"},
		{"uint32", "int32", "is now int32"},
		{"int8", "uint64", "is now uint64"},
		{"[]byte", "[]uint16", "is now uint16"},
		{"[2]int", "[3]int", "is now [3]int"},
		{"map[int]int", "map[string]int", "value[key]"},
		{"blob", "item", "is now item"},
		{"{A", "int", "not a schema"},
		{"int", "*@3", "not a schema"},
		{"", "int", "not a schema"},
	} {
		if err := Compatible(c.stored, c.current); c.fault == "" {
			require.NoError(t, err)
		} else {
			require.ErrorContains(t, err, c.fault)
		}
	}
}

func TestCompatibleDataDecodes(t *testing.T) {
	type before struct {
		A int8
		B uint32
		P Point
	}
	type point3 struct {
		_       struct{} `cbor:",toarray"`
		X, Y, Z int
	}
	type after struct {
		P    point3
		New  string
		B, A int64
	}
	require.NoError(t, Compatible(must[before](t).Schema(), must[after](t).Schema()))
	var got after
	require.NoError(t, must[after](t).Decode(encode(t, before{-1, 2, Point{X: 3, Y: 4}}), &got))
	require.Equal(t, after{A: -1, B: 2, P: point3{X: 3, Y: 4}}, got)
}
