package split

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func BenchmarkSplit(b *testing.B) {
	for _, text := range []struct {
		name, letter string
		words        int
	}{{"ASCII", "a", 10}, {"Paragraph", "a", 100}, {"Cyrillic", "я", 10}, {"Kana", "の", 10}} {
		rng := rand.New(rand.NewPCG(1, 2))
		lines, words := make([]string, 200_000/text.words), 0
		for i := range lines {
			fields := make([]string, text.words/2+rng.IntN(text.words+1))
			for j := range fields {
				fields[j] = strings.Repeat(text.letter, 1+rng.IntN(9))
			}
			lines[i], words = strings.Join(fields, " "), words+len(fields)
		}
		run := func(name string, split func([]string, string) []string) {
			b.Run(text.name+"/"+name, func(b *testing.B) {
				var dst []string
				for b.Loop() {
					for _, line := range lines {
						dst = split(dst[:0], line)
					}
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*words), "ns/word")
			})
		}
		run("Fields", Fields)
		run("Portable", portableFields)
		run("On", func(dst []string, s string) []string { return On(dst, s, ' ') })
		run("Library", func(_ []string, s string) []string { return strings.Fields(s) })
	}
}
