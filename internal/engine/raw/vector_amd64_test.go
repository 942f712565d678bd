//go:build !purego

package raw

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/millrace/millrace/internal/testing/seeded"
)

func TestVectorFieldsAreThoseOfStringsFields(t *testing.T) {
	if !HasFields {
		t.Skip("this processor has no AVX2")
	}
	piece := rapid.SampledFrom([]string{" ", " ", "\t", "\r", "\x00", "\x0e", "\x89", "\xa0", "a", "a", "word", "é", "\x01", "0)"})
	seeded.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(piece, MaxFields, MaxFields).Draw(t, "text"), "")
		for n := range MaxFields + 1 {
			fields, ok := Fields([]string{}, text[:n])
			require.True(t, ok)
			require.Equal(t, strings.Fields(text[:n]), fields)
		}
		at, wide := rapid.IntRange(0, MaxFields-3).Draw(t, "at"), rapid.SampledFrom([]string{"\u00a0", "\u1680", "\u2003", "\u3000"}).Draw(t, "space")
		_, ok := Fields(nil, text[:at]+wide)
		require.False(t, ok)
	})
}

func TestAVX2WhereAVX512WouldRun(t *testing.T) {
	if !hasAVX512 {
		t.Skip("the other tests use AVX2")
	}
	hasAVX512 = false
	defer func() { hasAVX512 = true }()
	t.Run("fields", TestVectorFieldsAreThoseOfStringsFields)
	t.Run("packing", TestEveryFormPacksStringsAlike)
}
