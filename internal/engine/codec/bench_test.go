package codec

import (
	"bytes"
	"testing"

	"github.com/fxamacker/cbor/v2"
)

func BenchmarkCodec(b *testing.B) {
	type visit struct {
		User  string
		Count int64
		Mean  float64
		Tags  []string
	}
	benchmark(b, "int", 123456)
	benchmark(b, "string", "a typical key")
	benchmark(b, "struct", visit{"someone", 42, 1.5, []string{"a", "bc"}})
}

func benchmark[T any](b *testing.B, name string, v T) {
	c, data, out := must[T](b), encode(b, v), new(T)
	run := func(variant string, op func() error) {
		b.Run(name+"/"+variant, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := op(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	var zero T
	var buf bytes.Buffer
	run("encode/codec", func() (err error) { data, err = c.Append(data[:0], &v); return err })
	run("encode/library", func() error { buf.Reset(); return cbor.MarshalToBuffer(&v, &buf) })
	run("decode/codec", func() error { *out = zero; return c.Decode(data, out) })
	run("decode/library", func() error { *out = zero; return cbor.Unmarshal(data, out) })
}
