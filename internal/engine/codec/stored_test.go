package codec_test

import (
	"math"
	"math/big"
	"net/netip"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
	"pgregory.net/rapid"

	"github.com/millrace/millrace/internal/engine/codec"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/testing/seeded"
)

func stored[T any](t require.TestingT, v T) (data []byte, schema string) {
	c, err := codec.For[T]()
	require.NoError(t, err)
	data, err = c.Append(nil, &v)
	require.NoError(t, err)
	return data, c.Schema()
}

func loaded[T any](t require.TestingT, data []byte) (v T) {
	c, err := codec.For[T]()
	require.NoError(t, err)
	require.NoError(t, c.Decode(data, &v))
	return v
}

// throughJSON returns a value's exact JSON, and the value that this gives back.
func throughJSON[T any](t require.TestingT, v T) (string, T) {
	data, schema := stored(t, v)
	typ, err := codec.ParseStored(schema)
	require.NoError(t, err)
	text, err := typ.ToJSON(data)
	require.NoError(t, err)
	back, err := typ.FromJSON(text, true)
	require.NoError(t, err, string(text))
	return string(text), loaded[T](t, back)
}

type ordinal struct {
	_ struct{} `cbor:",toarray"`
	A int8
	B string
}

func TestExactJSONLosesNothing(t *testing.T) {
	type value struct {
		Text    string `cbor:"odd name"`
		Number  uint64 `cbor:"7,keyasint"`
		Small   float32
		Large   float64
		Bytes   []byte
		Digest  [2]byte
		Next    *ordinal
		ByName  map[string][]int16
		ByOther map[ordinal]bool
	}
	seeded.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"\xff", `{"$cbor":"AQ=="}`, "null"}))
		pair := rapid.Custom(func(t *rapid.T) ordinal { return ordinal{A: rapid.Int8().Draw(t, "a"), B: text.Draw(t, "b")} })
		v := value{
			text.Draw(t, "text"), rapid.Uint64().Draw(t, "number"), rapid.Float32().Draw(t, "small"), rapid.Float64().Draw(t, "large"),
			rapid.SampledFrom([][]byte{nil, {}, {0, 255}}).Draw(t, "bytes"), [2]byte{1, 2}, rapid.Ptr(pair, true).Draw(t, "next"),
			rapid.MapOf(text, rapid.SliceOf(rapid.Int16())).Draw(t, "by name"), rapid.MapOf(pair, rapid.Bool()).Draw(t, "by other"),
		}
		_, back := throughJSON(t, v)
		require.Equal(t, v, back)
	})
}

func TestExactJSONIsReadableWhereItCanBe(t *testing.T) {
	type value struct {
		At, Local time.Time
		From      netip.Addr
		Huge      big.Int
		Endless   float64
		Broken    string
	}
	paris, err := time.LoadLocation("Europe/Paris")
	require.NoError(t, err)
	v := value{At: time.Unix(5, 7).UTC(), Local: time.Unix(0, 0).In(paris), From: netip.MustParseAddr("10.0.0.1"), Endless: math.Inf(1), Broken: "\xff"}
	v.Huge.Lsh(big.NewInt(1), 70)
	text, back := throughJSON(t, v)
	assert.Equal(t, `{"At":"1970-01-01T00:00:05.000000007Z","Local":["1970-01-01T01:00:00+01:00","Europe/Paris"],"From":"10.0.0.1",`+
		`"Huge":1180591620717411303424,"Endless":"+Inf","Broken":{"$cbor":"Yf8="}}`, text)
	assert.Equal(t, v, back)
}

func TestJSONOfAnotherTypeIsRefused(t *testing.T) {
	typ, err := codec.ParseStored("{N uint8; S string; P [2]int}")
	require.NoError(t, err)
	for text, want := range map[string]string{
		`{"N":256}`: "value.N has the type uint8", `{"N":1.5}`: "value.N", `{"N":"1"}`: "value.N", `{"S":null}`: "value.S", `{"S":{}}`: "value.S",
		`{"n":1}`: `no field "n"`, `{"P":[1]}`: "was given 1 elements", `[]`: "value has the type", `null`: "value has the type", `{"N":1} 2`: "not JSON",
	} {
		_, err := typ.FromJSON([]byte(text), false)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestDropFieldTakesItOutAtEveryDepth(t *testing.T) {
	type wide struct {
		Name, Extra string
		Children    []wide
	}
	type narrow struct {
		Name     string
		Children []narrow
	}
	data, schema := stored(t, map[int]*wide{1: {"a", "x", []wide{{"b", "y", nil}}}, 2: nil})
	rewrite, err := codec.DropField(schema, "Extra")
	require.NoError(t, err)
	data, err = rewrite.Apply(data)
	require.NoError(t, err)
	want := map[int]*narrow{1: {"a", []narrow{{"b", nil}}}, 2: nil}
	assert.Equal(t, want, loaded[map[int]*narrow](t, data))
	_, schema = stored(t, want)
	assert.Equal(t, schema, rewrite.Schema)

	_, err = codec.DropField("{Seen int; State {Seen int}}", "Seen")
	assert.ErrorContains(t, err, "value.Seen and value.State.Seen")
	_, err = codec.DropField("(A int; B int)", "A")
	assert.ErrorContains(t, err, "only the last field")
}

func TestMigrationConvertsOnlyWhatHasChangedAndOnlyOnce(t *testing.T) {
	from, _ := codec.Of(raw.TypeFor[int64]())
	to, _ := codec.Of(raw.TypeFor[string]())
	m := codec.Migration{From: from, To: to, Convert: func(from, to raw.Ref) error {
		*raw.At[string](to) = strconv.FormatInt(*raw.At[int64](from), 10)
		return nil
	}}
	type entry[S any] struct {
		State []S
		Seen  int64
	}
	data, was := stored(t, entry[int32]{[]int32{1, 2}, 9})
	_, now := stored(t, entry[string]{})
	rewrite, err := m.Plan(was, now)
	require.NoError(t, err)
	data, err = rewrite.Apply(data)
	require.NoError(t, err)
	assert.Equal(t, entry[string]{[]string{"1", "2"}, 9}, loaded[entry[string]](t, data))
	rewrite, err = m.Plan(rewrite.Schema, now)
	require.NoError(t, err)
	assert.Nil(t, rewrite)
}

func TestProtobufMessagesAreStoredInTheirWireFormat(t *testing.T) {
	type holder struct {
		Message, None *structpb.Value
		Empty         *structpb.Struct
	}
	message, err := structpb.NewValue(map[string]any{"a": []any{1.5, "b"}})
	require.NoError(t, err)
	message.ProtoReflect().SetUnknown([]byte{0xf8, 0x07, 0x01}) // a field of a later version
	data, schema := stored(t, holder{Message: message, Empty: &structpb.Struct{}})
	assert.Equal(t, "{Message *protobuf:google.protobuf.Value; None *protobuf:google.protobuf.Value; Empty *protobuf:google.protobuf.Struct}", schema)
	back := loaded[holder](t, data)
	assert.True(t, proto.Equal(message, back.Message))
	assert.Nil(t, back.None)
	assert.NotNil(t, back.Empty)
	_, back = throughJSON(t, back)
	assert.True(t, proto.Equal(message, back.Message))

	frozen := []byte("\x43\x1a\x01x")
	data, _ = stored(t, structpb.NewStringValue("x"))
	assert.Equal(t, frozen, data)
	assert.Equal(t, "x", loaded[*structpb.Value](t, frozen).GetStringValue())
}
