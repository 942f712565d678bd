package registry_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
	"go.uber.org/goleak"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/kafka"
	"github.com/millrace/millrace/dstream/kafka/registry"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/internal/testing/kafkatest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// server is a fake registry that answers its next `failures` requests with `status`.
type server struct {
	*srfake.Registry
	t                          *testing.T
	requests, failures, status atomic.Int64
}

func serve(t *testing.T) *server {
	t.Parallel()
	s := &server{Registry: srfake.New(), t: t}
	t.Cleanup(s.Close)
	s.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		s.requests.Add(1)
		s.failures.Add(-1)
		if s.failures.Load() < 0 {
			return false
		}
		http.Error(w, "not now", int(s.status.Load()))
		return true
	})
	return s
}

func (s *server) fail(times, status int64) {
	s.status.Store(status)
	s.failures.Store(times)
}

func (s *server) client(cfg registry.Config) *registry.Registry {
	cfg.URL, cfg.Logger = s.URL(), slog.New(slog.DiscardHandler)
	r, err := registry.New(cfg)
	require.NoError(s.t, err)
	return r
}

type order struct {
	Item  string `avro:"item"`
	Cents int64  `avro:"cents"`
}

const orderSchema = `{"type":"record","name":"Order","fields":[{"name":"item","type":"string"},{"name":"cents","type":"long","default":7}]}`

// tea is the order {"tea", 3} under schema 1, by the specification's rules.
const tea = "\x00\x00\x00\x00\x01" + "\x06tea" + "\x06"

func (s *server) orders(cfg registry.Config) *registry.Codec[order] {
	codec, err := registry.Avro[order](s.client(cfg), orderSchema)
	require.NoError(s.t, err)
	return codec
}

func TestAvroIsWrittenInTheWireFormatWithOneRequest(t *testing.T) {
	s := serve(t)
	codec := s.orders(registry.Config{})
	first, err := codec.Encode(t.Context(), "orders-value", order{"tea", 3})
	require.NoError(t, err)
	_, err = codec.Encode(t.Context(), "orders-value", order{"jam", 4})
	require.NoError(t, err)
	assert.Equal(t, tea, string(first))
	assert.EqualValues(t, 1, s.requests.Load())

	careful := s.orders(registry.Config{NoRegister: true})
	again, err := careful.Encode(t.Context(), "orders-value", order{"tea", 3})
	require.NoError(t, err)
	assert.Equal(t, tea, string(again))
	_, err = careful.Encode(t.Context(), "other-value", order{})
	assert.ErrorIs(t, err, registry.ErrRegistry)
	assert.False(t, s.SubjectExists("other-value"))
}

func TestAvroReadsOlderAndNewerSchemas(t *testing.T) {
	s := serve(t)
	s.SeedSchema("old", 1, 2, sr.Schema{Schema: `{"type":"record","name":"Order","fields":[{"name":"item","type":"string"}]}`})
	s.SeedSchema("size", 1, 3, sr.Schema{Schema: `{"type":"enum","name":"Size","symbols":["S","L"]}`})
	s.SeedSchema("new", 1, 4, sr.Schema{
		Schema: `{"type":"record","name":"Order","fields":[
			{"name":"cents","type":"int"},{"name":"size","type":"Size"},{"name":"item","type":"string"}]}`,
		References: []sr.SchemaReference{{Name: "Size", Subject: "size", Version: 1}},
	})
	codec := s.orders(registry.Config{})
	for range 2 {
		for data, want := range map[string]order{"\x00\x00\x00\x00\x02\x06tea": {"tea", 7}, "\x00\x00\x00\x00\x04\x0a\x02\x06jam": {"jam", 5}} {
			got, err := codec.Decode([]byte(data))
			require.NoError(t, err)
			assert.Equal(t, want, got)
		}
	}
	assert.EqualValues(t, 3, s.requests.Load())
}

func TestAvroRefusesANumberInAnotherUnit(t *testing.T) {
	const (
		micros = `{"type":"long","logicalType":"timestamp-micros"}`
		millis = `{"type":"long","logicalType":"timestamp-millis"}`
		date   = `{"type":"int","logicalType":"date"}`
	)
	record := func(name string, fields ...string) string {
		var all []string
		for field := range slices.Chunk(fields, 2) {
			all = append(all, fmt.Sprintf(`{"name":%q,"type":%s}`, field[0], field[1]))
		}
		return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, strings.Join(all, ","))
	}
	records := "[" + record("A", "at", micros) + "," + record("B", "at", millis) + "]"
	for name, c := range map[string]struct {
		written, own string
		refused      bool
	}{
		"in a union":  {record("E", "at", `["null",`+micros+`]`), record("E", "at", `["null",`+millis+`]`), true},
		"in an array": {`{"type":"array","items":` + micros + `}`, `{"type":"array","items":` + millis + `}`, true},
		"promoted":    {date, `["null",` + millis + `]`, true},
		"in a record that is only named": {
			record("E", "unread", record("A", "at", micros), "a", `"A"`), record("E", "a", record("A", "at", millis)), true,
		},
		"other branches":     {"[" + date + "," + millis + "]", "[" + millis + "," + date + "]", false},
		"other records":      {records, records, false},
		"a unit that is new": {`"long"`, millis, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t)
			s.SeedSchema("a", 1, 1, sr.Schema{Schema: c.written})
			codec, err := registry.Avro[any](s.client(registry.Config{}), c.own)
			require.NoError(t, err)
			_, err = codec.Decode([]byte("\x00\x00\x00\x00\x01\x00\x00"))
			assert.Equal(t, c.refused, strings.Contains(fmt.Sprint(err), "and the codec's schema has timestamp-millis"), "%v", err)
		})
	}
}

func TestADerivedSchemaGuessesNoUnit(t *testing.T) {
	s := serve(t)
	s.SeedSchema("a", 1, 1, sr.Schema{Schema: `{"type":"record","name":"Event","fields":[{"name":"at","type":"long"}]}`})
	type Event struct {
		At time.Time `avro:"at"`
	}
	codec, err := registry.Avro[Event](s.client(registry.Config{}), "")
	require.NoError(t, err)
	_, err = codec.Decode([]byte("\x00\x00\x00\x00\x01\x02"))
	assert.ErrorContains(t, err, "field at is a number with no unit")
}

// decode runs a job over the values.
func decode(codec *registry.Codec[order], values ...[]byte) ([]order, []dstream.Rejected[kafka.Record], error) {
	p := streamtest.New(time.Second, dstream.WithWorkers(1))
	var records []kafka.Record
	for _, value := range values {
		records = append(records, kafka.Record{Value: value})
	}
	good, bad := registry.Decode(streamtest.Batches(p, records),
		func(r kafka.Record) (order, error) { return codec.Decode(r.Value) }, dstream.DeadLetter)
	orders, letters := streamtest.Record(good), streamtest.Record(bad)
	err := p.Run(1)
	return orders.Records(), letters.Records(), err
}

func TestBadRecordsFollowThePolicy(t *testing.T) {
	s := serve(t)
	s.SeedSchema("a", 1, 1, sr.Schema{Schema: orderSchema})
	s.SeedSchema("b", 1, 2, sr.Schema{Schema: `"string"`})
	s.SeedSchema("c", 1, 3, sr.Schema{Schema: `syntax = "proto3";`, Type: sr.TypeProtobuf})
	s.SeedSchema("d", 1, 4, sr.Schema{Schema: orderSchema, SchemaRuleSet: &sr.SchemaRuleSet{DomainRules: []sr.SchemaRule{{Name: "encrypt"}}}})
	codec := s.orders(registry.Config{})
	for reason, value := range map[string][]byte{
		"tombstone":                nil,
		"not with a zero byte":     []byte(`{"item":"tea"}`),
		"data of schema 1":         []byte(tea[:7]),
		"1 bytes are left over":    []byte(tea + "x"),
		"cannot read it":           []byte("\x00\x00\x00\x00\x02\x00"),
		"it is PROTOBUF":           []byte("\x00\x00\x00\x00\x03\x00"),
		`rule "encrypt"`:           []byte("\x00\x00\x00\x00\x04\x06tea\x06"),
		"registry has no schema 9": []byte("\x00\x00\x00\x00\x09"),
	} {
		orders, letters, err := decode(codec, value, []byte(tea))
		require.NoError(t, err)
		assert.Equal(t, []order{{"tea", 3}}, orders, reason)
		require.Len(t, letters, 1, reason)
		assert.Equal(t, value, letters[0].Record.Value)
		assert.Contains(t, letters[0].Reason, reason)
	}
}

func TestAnOutageRejectsNoRecord(t *testing.T) {
	s := serve(t)
	s.SeedSchema("a", 1, 1, sr.Schema{Schema: orderSchema})
	s.fail(2, http.StatusServiceUnavailable)
	orders, _, err := decode(s.orders(registry.Config{}), []byte(tea))
	require.NoError(t, err)
	assert.Len(t, orders, 1)

	for _, status := range []int64{http.StatusServiceUnavailable, http.StatusUnauthorized, http.StatusNotFound} {
		s.fail(1000, status)
		codec := s.orders(registry.Config{Patience: 200 * time.Millisecond})
		_, letters, err := decode(codec, []byte(tea))
		assert.ErrorIs(t, err, registry.ErrRegistry, status)
		assert.Empty(t, letters)
	}
}

func TestSinkOutlastsAnOutageAndEndsAtARefusal(t *testing.T) { testSink(t, kafkatest.Fake(t)) }

func TestSinkCanSkipARowThatCannotBeEncoded(t *testing.T) {
	c, codec := kafkatest.Fake(t), serve(t).orders(registry.Config{})
	p, topic := streamtest.New(time.Second), c.Topic(1)
	streamtest.Batches(p, []order{{"poison", 1}, {"tea", 3}}).WriteTo(registry.Sink(kafka.SinkConfig{Brokers: c.Brokers, Topic: topic},
		func(ctx context.Context, o order) (kafka.Record, error) {
			if o == (order{"poison", 1}) {
				return kafka.Record{}, assert.AnError
			}
			value, err := codec.Encode(ctx, "orders-value", o)
			return kafka.Record{Value: value}, err
		})).OnError(dstream.Skip)
	require.NoError(t, p.Run(1))
	records := c.Settled(topic)
	require.Len(t, records, 1)
	assert.Equal(t, tea, string(records[0].Value))
}

func testSink(t *testing.T, c *kafkatest.Cluster) {
	s := serve(t)
	write := func(status int64) (topic string, err error) {
		s.fail(1, status)
		p, codec, topic := streamtest.New(time.Second, dstream.WithCheckpoint(t.TempDir())), s.orders(registry.Config{}), c.Topic(1)
		streamtest.Batches(p, []order{{"tea", 3}}).WriteTo(registry.Sink(kafka.SinkConfig{Brokers: c.Brokers, Topic: topic},
			func(ctx context.Context, o order) (kafka.Record, error) {
				value, err := codec.Encode(ctx, "orders-value", o)
				return kafka.Record{Value: value}, err
			}))
		if err := p.CrashInBatch(); err != nil {
			return topic, err
		}
		return topic, p.Run(1)
	}
	topic, err := write(http.StatusServiceUnavailable)
	require.NoError(t, err)
	records := c.Settled(topic)
	require.Len(t, records, 1)
	assert.Equal(t, tea, string(records[0].Value))

	_, err = write(http.StatusConflict)
	assert.ErrorContains(t, err, `registering the schema in subject "orders-value": status 409`)
}

const wrappers = `syntax = "proto3"; package google.protobuf;
message BoolValue { bool value = 1; }
enum Unused { NONE = 0; }
message StringValue { string value = 1; }`

func TestProtobufIsWrittenAndReadByItsIndex(t *testing.T) {
	s := serve(t)
	codec, err := registry.Protobuf[*wrapperspb.StringValue](s.client(registry.Config{}), wrappers)
	require.NoError(t, err)
	const want = "\x00\x00\x00\x00\x01" + "\x02\x02" + "\x0a\x03tea"
	data, err := codec.Encode(t.Context(), "a", wrapperspb.String("tea"))
	require.NoError(t, err)
	assert.Equal(t, want, string(data))
	got, err := codec.Decode(data)
	require.NoError(t, err)
	assert.Equal(t, "tea", got.GetValue())

	latest, err := registry.Protobuf[*wrapperspb.BoolValue](s.client(registry.Config{}), "")
	require.NoError(t, err)
	first, err := latest.Encode(t.Context(), "a", wrapperspb.Bool(true))
	require.NoError(t, err)
	assert.Equal(t, "\x00\x00\x00\x00\x01"+"\x00"+"\x08\x01", string(first))
	_, err = codec.Decode(first)
	assert.ErrorContains(t, err, "it is message [0] of the schema, and google.protobuf.StringValue is message [1]")

	_, err = registry.Protobuf[*wrapperspb.BytesValue](s.client(registry.Config{}), wrappers)
	assert.ErrorContains(t, err, "it has no message google.protobuf.BytesValue")
	_, err = registry.Protobuf[proto.Message](s.client(registry.Config{}), "")
	assert.ErrorContains(t, err, "is an interface")
}

func TestANestedMessageIsFoundHoweverItsWriterCounts(t *testing.T) {
	s := serve(t)
	s.SeedSchema("a", 1, 1, sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax = "proto2"; package google.protobuf;
		message DescriptorProto { map<string, string> tags = 1; message ReservedRange { optional int32 start = 1; } }`})
	codec, err := registry.Protobuf[*descriptorpb.DescriptorProto_ReservedRange](s.client(registry.Config{}), "")
	require.NoError(t, err)
	for _, index := range []string{"\x04\x00\x00", "\x04\x00\x02"} {
		got, err := codec.Decode([]byte("\x00\x00\x00\x00\x01" + index + "\x08\x05"))
		require.NoError(t, err)
		assert.EqualValues(t, 5, got.GetStart())
	}
}

func TestProtobufRefusesAFieldOfAnotherType(t *testing.T) {
	const head = `syntax = "proto2"; package google.protobuf; message DescriptorProto { repeated ReservedRange reserved_range = 9;`
	for field, want := range map[string]string{
		"optional int32 renamed = 1;":     "",
		"optional string unknown = 7;":    "",
		"optional sint32 start = 1;":      "field 1 of google.protobuf.DescriptorProto.ReservedRange is sint32, and the program's is int32",
		"oneof o { string start = 1; }":   "is string",
		"repeated int32 start = 1;":       "is repeated int32",
		"map<string, int32> start = 1;":   "is map<string, int32>",
		"optional google.Some start = 1;": "is Some",
	} {
		t.Run(field, func(t *testing.T) {
			s := serve(t)
			s.SeedSchema("a", 1, 1, sr.Schema{Type: sr.TypeProtobuf, Schema: head + "message ReservedRange {" + field + "} }"})
			codec, err := registry.Protobuf[*descriptorpb.DescriptorProto](s.client(registry.Config{}), "")
			require.NoError(t, err)
			_, readErr := codec.Decode([]byte("\x00\x00\x00\x00\x01\x00"))
			_, writeErr := codec.Encode(t.Context(), "a", new(descriptorpb.DescriptorProto))
			for _, err := range []error{readErr, writeErr} {
				if want == "" {
					assert.NoError(t, err)
				} else {
					assert.ErrorContains(t, err, want)
				}
			}
		})
	}
}

func TestProtobufLetsANumberWidenAndNotNarrow(t *testing.T) {
	s := serve(t)
	s.SeedSchema("a", 1, 1, sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax = "proto3"; package google.protobuf;
		message Int64Value { int32 value = 1; } message Int32Value { int64 value = 1; }`})
	wide, err := registry.Protobuf[*wrapperspb.Int64Value](s.client(registry.Config{}), "")
	require.NoError(t, err)
	got, err := wide.Decode([]byte("\x00\x00\x00\x00\x01\x00\x08\x05"))
	require.NoError(t, err)
	assert.EqualValues(t, 5, got.GetValue())
	_, err = wide.Encode(t.Context(), "a", got)
	assert.ErrorContains(t, err, "is int32, and the program's is int64")

	narrow, err := registry.Protobuf[*wrapperspb.Int32Value](s.client(registry.Config{}), "")
	require.NoError(t, err)
	_, err = narrow.Decode([]byte("\x00\x00\x00\x00\x01\x02\x02\x08\x05"))
	assert.ErrorContains(t, err, "is int64, and the program's is int32")
	_, err = narrow.Encode(t.Context(), "a", wrapperspb.Int32(5))
	assert.NoError(t, err)
}

func TestProtobufReadsEveryKindOfField(t *testing.T) {
	codec, err := registry.Protobuf[*structpb.Value](serve(t).client(registry.Config{}), `syntax = "proto3"; package google.protobuf;
		message Struct { map<string, .google.protobuf.Value> fields = 1; }
		message Value { oneof kind {
			NullValue null_value = 1; double number_value = 2; string string_value = 3;
			bool bool_value = 4; Struct struct_value = 5; ListValue list_value = 6;
		} }
		enum NullValue { NULL_VALUE = 0; }
		message ListValue { repeated Value values = 1; }`)
	require.NoError(t, err)
	want := map[string]any{"a": []any{nil, 1.5, "x", true}}
	value, err := structpb.NewValue(want)
	require.NoError(t, err)
	data, err := codec.Encode(t.Context(), "a", value)
	require.NoError(t, err)
	got, err := codec.Decode(data)
	require.NoError(t, err)
	assert.Equal(t, want, got.AsInterface())
}

func TestMistakesAreNamed(t *testing.T) {
	for _, url := range []string{"", "host:8081", "http://user:hunter2%@host"} {
		_, err := registry.New(registry.Config{URL: url})
		require.ErrorContains(t, err, "give one such as")
		assert.NotContains(t, err.Error(), "hunter2")
	}
	_, err := registry.Avro[order](nil, "{")
	assert.ErrorContains(t, err, "the Avro schema")
}
