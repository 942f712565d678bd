package json

import (
	standard "encoding/json"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/testing/seeded"
)

type flatEvent struct {
	ID      int64 `json:"id"`
	Tiny    int8
	Small   uint16 `json:"small,omitempty"`
	Middle  int32  `json:"middle"`
	Count   uint64 `json:"count"`
	Quoted  int    `json:"quoted,string"`
	Price   float64
	Share   float32
	Sold    bool
	User    string    `json:"user_id"`
	Time    time.Time `json:"time"`
	Ignored []int     `json:"-"`
}

// agrees checks that whatever the plan decodes, the standard library decodes alike. It reports whether the plan did.
// The plan has first seen the earlier texts, and expects the layout of the first that it could decode.
func agrees(t require.TestingT, text string, earlier ...string) bool {
	plan := flatFor(reflect.TypeFor[flatEvent]())
	for _, other := range earlier {
		plan.decode([]byte(other), raw.RefOf(new(flatEvent)))
	}
	var got, want flatEvent
	if !plan.decode([]byte(text), raw.RefOf(&got)) {
		return false
	}
	require.NoError(t, standard.Unmarshal([]byte(text), &want), text)
	require.Equal(t, want, got, text)
	return true
}

func TestAFlatStructIsDecodedAsTheStandardLibraryDoesOrNotAtAll(t *testing.T) {
	keys := strings.Fields(`id ID tiny small middle count quoted price share sold user_id USER_ID \u0069d ſold time Ignored - other ix`)
	values := append(strings.Fields(`0 -0 1 -1 01 - 127 128 -128 -129 65535 65536 2147483648 1.5 -0.25 1. .5 1e2 1e999 1.0 +1
		340282366920938463463374607431768211456 9223372036854775807 9223372036854775808 -9223372036854775808 9999999999999999999
		18446744073709551617 12345678 1234567.5 1234567: 1234567/ 012345678 null nul nullx true tru false "" "a" "12" "-12" "012" "1.5" "null" "12 "é" "é\n\ud83d" "\x" "a\"b" "a\\"
		"0123456789abcdef" "0123456é89abcdef\u0041" "2026-01-05T10:00:00Z" "2026-01-05T10:00:00.5+01:00" "2026-02-30T10:00:00Z"
		["a",null] [1,] {"a":{}} {"a"}`), "", `" 12"`, "\"\xff\"", "\"0123456789\xc3\"", "\"\t\"", "\"0123456789\x00abcdef\"", "\"\x7f\"")
	var members, decoded []string
	for _, key := range append(keys, "") {
		for _, value := range values {
			member := `"` + key + `":` + value
			members = append(members, member)
			if agrees(t, "{"+member+"}") {
				decoded = append(decoded, member)
			}
			agrees(t, "{"+member+"}", `{"`+key+`":null}`)
		}
	}
	for _, usual := range []string{
		`"id":-1`, `"tiny":127`, `"small":65535`, `"count":9999999999999999999`, `"quoted":"-12"`, `"price":-0.25`, `"share":1.5`,
		`"sold":false`, `"USER_ID":"é"`, `"user_id":"a\"b"`, `"user_id":null`, `"time":"2026-01-05T10:00:00Z"`, `"other":{"a":{}}`,
	} {
		require.Contains(t, decoded, usual)
	}
	require.True(t, agrees(t, ` { "id" : 1 , "user_id": "a" }`+"\n"))
	seeded.Check(t, func(t *rapid.T) {
		member := rapid.OneOf(rapid.SampledFrom(decoded), rapid.SampledFrom(decoded), rapid.SampledFrom(members))
		text := "{" + strings.Join(rapid.SliceOfN(member, 1, 4).Draw(t, "members"), ",") + "}"
		agrees(t, text)
		agrees(t, text, text)
		for i := range len(text) + 1 {
			agrees(t, text[:i], text)
			for _, stray := range []string{" ", ",", `"`, "}", "0", `\`, "\x01"} {
				spoiled := text[:i] + stray + text[i:]
				require.Equal(t, agrees(t, spoiled), agrees(t, spoiled, text), spoiled)
				agrees(t, text, spoiled)
			}
		}
	})
}

func TestAPlanFollowsAProducerThatChangesItsLayout(t *testing.T) {
	plan := flatFor(reflect.TypeFor[flatEvent]())
	for _, text := range []string{`{"id":1,"page":"a"}`, `{"page": "a", "sold": true, "id": 1}`} {
		for range 20_000 { // each has a chance of 1 in 256
			require.True(t, plan.decode([]byte(text), raw.RefOf(new(flatEvent))))
		}
		require.Equal(t, len(text)-1, plan.usual.Load().follow([]byte(text), raw.RefOf(new(flatEvent))))
	}
}

func TestOnlyAFlatStructHasAPlan(t *testing.T) {
	for _, other := range []any{
		1, time.Time{}, struct{ Tags []string }{}, struct{ N *int }{}, struct{ flatEvent }{}, struct{ At netip.Addr }{},
		struct{ N standard.Number }{}, struct{ Id, ID int }{},
		struct {
			S string `json:",string"`
		}{},
		struct {
			S string `json:"größe"`
		}{},
	} {
		require.Nil(t, flatFor(reflect.TypeOf(other)), "%T", other)
	}
}

func TestWhatAPlanGivesUpOnIsParsedAfresh(t *testing.T) {
	row, err := parserFor[flatEvent]()(`{"id":1,"price":1e2}`)
	require.NoError(t, err)
	require.Equal(t, flatEvent{ID: 1, Price: 100}, row)
	_, err = parserFor[flatEvent]()(`{"id":1,"tiny":128}`)
	require.Error(t, err)
}

func BenchmarkFlat(b *testing.B) {
	const line = `{"id":123456789,"small":7,"price":19.99,"user_id":"user-000123","time":"2026-01-05T10:00:00.123Z","page":"/shop/flour/rye"}`
	for name, decode := range map[string]func(string) (flatEvent, error){"flat": parserFor[flatEvent](), "general": parseAny[flatEvent]} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := decode(line); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
