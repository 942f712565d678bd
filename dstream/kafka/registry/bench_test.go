package registry_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/millrace/millrace/dstream/kafka/registry"
)

// BenchmarkDecode compares a codec with the Avro library alone, on a record so small that the lookup of
// its schema weighs most.
func BenchmarkDecode(b *testing.B) {
	data := []byte(tea)
	b.Run("bare", func(b *testing.B) {
		schema := avro.MustParse(orderSchema)
		for b.Loop() {
			if _, err := schema.Decode(data[5:], new(order)); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("codec", func(b *testing.B) {
		fake := srfake.New()
		defer fake.Close()
		fake.SeedSchema("a", 1, 1, sr.Schema{Schema: orderSchema})
		schemas, err := registry.New(registry.Config{URL: fake.URL()})
		require.NoError(b, err)
		codec, err := registry.Avro[order](schemas, orderSchema)
		require.NoError(b, err)
		for b.Loop() {
			if _, err := codec.Decode(data); err != nil {
				b.Fatal(err)
			}
		}
	})
}
