package table

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/millrace/millrace/internal/record"
	"github.com/millrace/millrace/internal/split"
)

const chunkSize = 512

// zipfRank draws a rank below n with a frequency of about 1/rank.
func zipfRank(rng *rand.Rand, n int) int { return int(math.Pow(float64(2*n+1), rng.Float64())-1) / 2 }

// zipfLines returns lines of 5 to 15 words, in which frequent words are short.
func zipfLines(distinct, words int) []string {
	rng := rand.New(rand.NewPCG(1, 2))
	vocabulary, seen := make([]string, 0, distinct), map[string]bool{}
	for len(vocabulary) < distinct {
		mean := 2 + math.Log(float64(len(vocabulary)+1))/2
		word := make([]byte, max(1, int(mean*(1+rng.NormFloat64()/3)+0.5)))
		for i := range word {
			word[i] = 'a' + byte(rng.IntN(26))
		}
		if !seen[string(word)] {
			seen[string(word)], vocabulary = true, append(vocabulary, string(word))
		}
	}
	var text strings.Builder
	for words > 0 {
		for range min(words, 5+rng.IntN(11)) {
			text.WriteString(vocabulary[zipfRank(rng, distinct)] + " ")
			words--
		}
		text.WriteByte('\n')
	}
	return strings.Split(text.String(), " \n")
}

// wordCount is one batch of a word count with two partitions on each side of the shuffle.
type wordCount struct {
	pair     func(string) record.Pair[string, int]
	sum      Folder
	combiner typedCombiner[string]
	buckets  [2][2]Bucket
	words    []string
	pairs    []record.Pair[string, int]
}

func (w *wordCount) run(lines []string) {
	for part := range w.buckets {
		w.combine(lines[part*len(lines)/2 : (part+1)*len(lines)/2])
		w.combiner.Split([]*Bucket{&w.buckets[0][part], &w.buckets[1][part]})
	}
	for part := range w.buckets {
		for from := range w.buckets[part] {
			w.combiner.Merge(&w.buckets[part][from], w.sum)
			w.buckets[part][from].Reset()
		}
		w.pairs = w.combiner.drain()
	}
}

func (w *wordCount) combine(lines []string) {
	words, pairs := w.words, w.pairs
	for i, line := range lines {
		if words = split.Fields(words, line); len(words) < chunkSize && i < len(lines)-1 {
			continue
		}
		pairs = mapChunk(pairs, words, w.pair)
		w.combiner.fold(pairs, w.sum)
		words = words[:0]
	}
	w.words, w.pairs = words, pairs
}

//go:noinline
func mapChunk[T, U any](dst []U, chunk []T, f func(T) U) []U {
	dst = slices.Grow(dst[:0], len(chunk))[:len(chunk)]
	for i := range chunk {
		dst[i] = f(chunk[i])
	}
	return dst
}

func reportPer(b *testing.B, n int, unit string) {
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/"+unit)
}

func BenchmarkWordCount(b *testing.B) {
	const words = 6_000_000
	for _, distinct := range []int{50_000, 1_000_000} {
		b.Run(fmt.Sprint(distinct), func(b *testing.B) {
			lines := zipfLines(distinct, words)
			w := &wordCount{
				pair:     func(word string) record.Pair[string, int] { return record.Pair[string, int]{Key: word, Value: 1} },
				sum:      reducing(func(a, b int) int { return a + b }),
				combiner: newCombiner[string](),
			}
			w.run(lines)
			for b.Loop() {
				w.run(lines)
			}
			reportPer(b, words, "word")
		})
	}
}

func BenchmarkKeys(b *testing.B) {
	benchmarkKeys(b, "int", func(n int) int { return n })
	benchmarkKeys(b, "short", func(n int) string { return fmt.Sprint(n) })
	benchmarkKeys(b, "long", func(n int) string { return fmt.Sprintf("%36d", n) })
	benchmarkKeys(b, "plain", func(n int) plain { return plain{uint64(n / 8), uint64(n % 8)} })
	benchmarkKeys(b, "mixed", func(n int) mixed { return mixed{fmt.Sprint(n / 8), n % 8} })
}

func benchmarkKeys[K comparable](b *testing.B, name string, key func(int) K) {
	b.Run(name, func(b *testing.B) {
		rng := rand.New(rand.NewPCG(1, 2))
		pairs := make([]record.Pair[K, int], 1<<20)
		for i := range pairs {
			pairs[i].Key = key(zipfRank(rng, 200_000))
		}
		run := func(name string, pass func()) {
			b.Run(name, func(b *testing.B) {
				pass()
				for b.Loop() {
					pass()
				}
				reportPer(b, len(pairs), "record")
			})
		}
		goMap, m, c := map[K]int{}, newMap[K](), newCombiner[K]()
		var numbers []int32
		run("GoMap", func() {
			for _, p := range pairs {
				goMap[p.Key]++
			}
		})
		run("Insert", func() {
			for _, p := range pairs {
				i, _ := m.insert(p.Key)
				m.at(i).Value++
			}
		})
		run("InsertAll", func() { numbers = m.InsertAll(keysOf(pairs), numbers[:0]) })
		run("Reduce", func() { c.fold(pairs, mixing) })
	})
}
