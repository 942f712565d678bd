package split

import (
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/millrace/millrace/internal/testing/seeded"
)

var (
	asciiPieces = []string{" ", "  ", "\t", "\n", "\v", "\f", "\r", "\x00", "\x01", "\x08", "\x0e", "\x1f", "!", ",", "@", "I", "`", "a", "word"}
	widePieces  = []string{"\u0085", "\u00a0", "\u1680", "\u2003", "\u2028", "\u205f", "\u3000", "\u200b", "é", "я", "語", "😀", "\xc2", "\xe2\x80", "\x85", "\xa0", "\x89", "\xff"}
)

func text() *rapid.Generator[string] {
	return rapid.Custom(func(t *rapid.T) string {
		pieces := asciiPieces
		if rapid.Bool().Draw(t, "wide") {
			pieces = append(widePieces[:len(widePieces):len(widePieces)], asciiPieces...)
		}
		var s strings.Builder
		for range rapid.IntRange(0, 60).Draw(t, "pieces") {
			times := rapid.SampledFrom([]int{1, 1, 1, 1, 1, 1, 2, 7, 40, 130}).Draw(t, "times")
			s.WriteString(strings.Repeat(rapid.SampledFrom(pieces).Draw(t, "piece"), times))
		}
		return s.String()
	})
}

func requireFields(t require.TestingT, s string) {
	want := append([]string{"kept"}, strings.Fields(s)...)
	require.Equal(t, want, Fields([]string{"kept"}, s), "%q", s)
	require.Equal(t, want, portableFields([]string{"kept"}, s), "%q", s)
}

func TestFieldsMatchesStringsFields(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) { requireFields(t, text().Draw(t, "text")) })
}

func TestFieldsKnowsEverySpaceAtEveryOffset(t *testing.T) {
	for r := range unicode.MaxRune {
		if !unicode.IsSpace(r) {
			continue
		}
		for n := range 200 {
			requireFields(t, strings.Repeat("a", n)+string(r))
			requireFields(t, strings.Repeat("a", n)+string(r)+"b")
		}
	}
}

func TestFieldsClassifiesEveryByteAndRune(t *testing.T) {
	for b := range 256 {
		requireFields(t, "a"+string([]byte{byte(b)})+"b")
	}
	for r := range rune(0x3100) {
		requireFields(t, "a"+string(r)+"b")
	}
}

func TestFieldsAtEveryLength(t *testing.T) {
	for _, pattern := range []string{"a", " ", "a ", " a", "ab "} {
		for n := range 300 {
			requireFields(t, strings.Repeat(pattern, 300)[:n])
		}
	}
}

func TestFieldsDoesNotAllocate(t *testing.T) {
	dst := make([]string, 0, 8)
	require.Zero(t, testing.AllocsPerRun(10, func() { dst = Fields(dst[:0], "to be or\u00a0not to be") }))
}

func TestOnMatchesStringsSplit(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		s := text().Draw(t, "text")
		for _, sep := range []byte{',', ' ', 0, 1, 0xc2, 0xff} {
			for _, s := range []string{s, s[:min(len(s), 5)]} {
				want := append([]string{"kept"}, strings.Split(s, string([]byte{sep}))...)
				require.Equal(t, want, On([]string{"kept"}, s, sep))
			}
		}
	})
}
