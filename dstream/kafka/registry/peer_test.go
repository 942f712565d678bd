package registry_test

import (
	"math/big"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/millrace/millrace/dstream/kafka/registry"
)

// The data in these tests is what the serializers of confluent-kafka 2.16.2 for Python made of the same values.

func TestAvroAgreesWithConfluentsClient(t *testing.T) {
	const (
		data   = "\x00\x00\x00\x00\x01\x80\xc9\x8e\xfb\xff\xa0\x89\x06\x04\xfb\x1e\x02\x04\xc3\xa9\x02\x02a\x01\x00"
		schema = `{"type":"record","name":"Sale","namespace":"shop","fields":[
			{"name":"at","type":{"type":"long","logicalType":"timestamp-micros"}},
			{"name":"price","type":{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}},
			{"name":"note","type":["null","string"]},
			{"name":"tags","type":{"type":"map","values":"int"}}]}`
	)
	type Sale struct {
		At    time.Time        `avro:"at,timestamp-micros"`
		Price big.Rat          `avro:"price,decimal(9,2)"`
		Note  *string          `avro:"note"`
		Tags  map[string]int32 `avro:"tags"`
	}
	sale := Sale{time.Date(2024, 2, 29, 12, 0, 0, 123456000, time.UTC), *big.NewRat(-25, 2), new("é"), map[string]int32{"a": -1}}
	schemas := serve(t).client(registry.Config{})
	given, err := registry.Avro[Sale](schemas, schema)
	require.NoError(t, err)
	written, err := given.Encode(t.Context(), "a", sale)
	require.NoError(t, err)
	assert.Equal(t, data, string(written))

	derived, err := registry.Avro[Sale](schemas, "")
	require.NoError(t, err)
	read, err := derived.Decode([]byte(data))
	require.NoError(t, err)
	assert.Equal(t, sale, read)
}

func TestProtobufAgreesWithConfluentsClient(t *testing.T) {
	const data = "\x00\x00\x00\x00\x04\x04\x04\x02\x08\x05"
	s := serve(t)
	s.SeedSchema("a", 1, 4, sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax = "proto2"; package google.protobuf;
		message FileDescriptorSet {} message FileDescriptorProto {}
		message DescriptorProto { message ExtensionRange {} message ReservedRange { optional int32 start = 1; } }`})
	codec, err := registry.Protobuf[*descriptorpb.DescriptorProto_ReservedRange](s.client(registry.Config{}), "")
	require.NoError(t, err)
	written, err := codec.Encode(t.Context(), "a", &descriptorpb.DescriptorProto_ReservedRange{Start: new(int32(5))})
	require.NoError(t, err)
	assert.Equal(t, data, string(written))
	read, err := codec.Decode([]byte(data))
	require.NoError(t, err)
	assert.EqualValues(t, 5, read.GetStart())
}
