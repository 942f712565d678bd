package clone

import (
	"slices"
	"strings"
	"testing"
)

type visitor struct {
	name   string
	count  int
	tags   []string
	counts []int
}

func byHand(v visitor) visitor {
	v.name, v.tags, v.counts = strings.Clone(v.name), slices.Clone(v.tags), slices.Clone(v.counts)
	for i, tag := range v.tags {
		v.tags[i] = strings.Clone(tag)
	}
	return v
}

func BenchmarkValue(b *testing.B) {
	run := func(name string, value func(visitor) visitor) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			v := visitor{"someone", 1, []string{"a", "bc"}, []int{1, 2, 3}}
			for b.Loop() {
				v = value(v)
			}
		})
	}
	run("planned", valueFor[visitor]())
	run("by hand", byHand)
}

func BenchmarkSizeOf512Strings(b *testing.B) {
	size, records := sizeFor[string](), slices.Repeat([]string{"word"}, 512)
	for b.Loop() {
		size(records)
	}
}
