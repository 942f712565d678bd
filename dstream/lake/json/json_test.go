package json

import (
	standard "encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/internal/testing/seeded"
)

type event struct {
	ID    int64     `json:"id"`
	Small uint8     `json:"small"`
	Count uint64    `json:"count"`
	Price float64   `json:"price"`
	User  string    `json:"user"`
	Time  time.Time `json:"time"`
	Tags  []string  `json:"tags"`
}

func TestParseAgreesWithTheStandardLibrary(t *testing.T) {
	keys := []string{`"id"`, `"ID"`, `"small"`, `"price"`, `"user"`, `"\u0075ser"`, `"time"`, `"tags"`, `"other"`}
	values := []string{
		`1`, `-1`, `01`, `256`, `1.5`, `1e2`, `1e999`, `9223372036854775807`, `9223372036854775808`, `-9223372036854775809`,
		`18446744073709551617`, `21000000000000000000`, `null`, `true`, `tru`, `""`, `"a"`, `"é\n\ud83d"`, "\"\xff\"", "\"\t\"", `"\x"`,
		`"2026-01-05T10:00:00Z"`, `"2026-01-05T10:00:00.5+01:00"`, `"2026-02-30T10:00:00Z"`, `"2026-01-05"`, `["a",null]`, `[1,]`, `{"a":{}}`,
	}
	same := func(t require.TestingT, text string) {
		var got, want event
		err, wantErr := parse(text, &got), standard.Unmarshal([]byte(text), &want)
		require.Equal(t, wantErr == nil, err == nil, "%s: %v, %v", text, err, wantErr)
		if err == nil {
			require.True(t, want.Time.Equal(got.Time), text)
			got.Time = want.Time
			require.Equal(t, want, got, text)
		}
	}
	var members []string
	for _, key := range keys {
		for _, value := range values {
			members = append(members, key+":"+value)
			same(t, "{"+key+":"+value+"}")
		}
	}
	seeded.Check(t, func(t *rapid.T) {
		same(t, rapid.StringMatching(`\{"(id|small|count)":-?[1-9][0-9]{17,20}\}`).Draw(t, "large"))
		inside := strings.Join(rapid.SliceOfN(rapid.SampledFrom(members), 0, 2).Draw(t, "members"), ", ")
		same(t, "{"+inside+rapid.SampledFrom([]string{"}", "} ", "", "}}", "}{}", ",}"}).Draw(t, "end"))
	})
}

func TestParseNamesTheCause(t *testing.T) {
	for text, cause := range map[string]string{
		`[`:                               "with no array around them",
		`{"id":1,}`:                       "invalid character '}' looking for beginning of object key string, at byte 9",
		`{"id":"1"}`:                      "cannot unmarshal string into Go struct field event.",
		`{"time":"2026-01-05 10:00:00Z"}`: `cannot parse " 10:00:00Z" as "T"`,
	} {
		require.ErrorContains(t, parse(text, new(event)), cause)
	}
}

// The fast parser recurses without a limit, and a stack overflow ends the process whatever the policy.
func TestDeepNestingIsAnError(t *testing.T) {
	nested := func(key string, depth int) string {
		return `{"id":1,"` + key + `":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
	}
	flat, general := parserFor[flatEvent](), parserFor[event]()
	for _, key := range []string{"other", "user_id", "tags"} {
		for _, text := range []string{nested(key, 10_001), nested(key, 1_000_000)[:1_000_000]} {
			_, err := flat(text)
			require.ErrorContains(t, err, "nested more than 10000 deep", key)
			_, err = general(text)
			require.ErrorContains(t, err, "nested more than 10000 deep", key)
		}
	}
	for _, text := range []string{nested("other", 10_000), `{"other":[` + strings.Repeat("[],", 20_000) + `0],"id":1}`} {
		row, err := flat(text)
		require.NoError(t, err)
		require.Equal(t, flatEvent{ID: 1}, row)
	}
}

func TestDecodeFollowsThePolicy(t *testing.T) {
	p := streamtest.New(time.Second)
	lines := streamtest.Batches(p, []string{`{"id":1}`, " ", `{"id":2} {"id":3}`, "null"})
	events, bad := Decode[event](lines, dstream.DeadLetter)
	values, _ := DecodeValues[event](lines, func(line string) []byte { return []byte(line) }, dstream.Skip)
	good, letters, fromValues := streamtest.Record(events), streamtest.Record(bad), streamtest.Record(values)
	require.NoError(t, p.Run(1))
	require.Equal(t, []event{{ID: 1}}, good.Records())
	require.Equal(t, []event{{ID: 1}}, fromValues.Records())
	require.Len(t, letters.Records(), 2)
	require.Contains(t, letters.Records()[0].Reason, "follows the value")
}

func BenchmarkParse(b *testing.B) {
	const line = `{"id":123456789,"small":7,"price":19.99,"user":"user-000123","time":"2026-01-05T10:00:00.123Z","page":"/shop/flour/rye"}`
	for name, decode := range map[string]func(*event) error{
		"lake":     func(e *event) error { return parse(line, e) },
		"standard": func(e *event) error { return standard.Unmarshal([]byte(line), e) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := decode(new(event)); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
