package redact

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/millrace/millrace/internal/testing/seeded"
)

func TestTextMasksCredentials(t *testing.T) {
	for in, want := range map[string]string{
		"postgres://ann:hunter2@db:5432/app?sslmode=disable":      "postgres://ann:xxxxx@db:5432/app?sslmode=disable",
		"redis://:hunter2@cache":                                  "redis://:xxxxx@cache",
		"amqp://ann:a/b@c#d@mq/vhost failed":                      "amqp://ann:xxxxx@mq/vhost failed",
		"dial pg://ann:two words@db/app failed":                   "dial pg://ann:xxxxx@db/app failed",
		`dial "pg://ann:a"b@db/app" failed`:                       `dial "pg://ann:xxxxx@db/app" failed`,
		"nats://a:one@n1:4222,nats://b:two@n2":                    "nats://a:xxxxx@n1:4222,nats://b:xxxxx@n2",
		"https://ann:pw@api.example/users/bob@example.com":        "https://ann:xxxxx@api.example/users/bob@example.com",
		"pg://ann:12345@db pg://ann:99999/a@db pg://ann:12#a@db":  "pg://ann:xxxxx@db pg://ann:xxxxx@db pg://ann:xxxxx@db",
		`{"url":"pg://ann:pw@db","by":"bob@example.com"}`:         `{"url":"pg://ann:xxxxx@db","by":"bob@example.com"}`,
		"nats://s3cr3t@nats:4222":                                 "nats://xxxxx@nats:4222",
		"at 10:30 open ann:hun ter 2@tcp(db)/app":                 "at 10:30 open ann:xxxxx@tcp(db)/app",
		"at 10:30 open ann:hunter2@unix(/db)/app":                 "at 10:30 open ann:xxxxx@unix(/db)/app",
		"ann:hunter2@tcp(db:3306)/app":                            "ann:xxxxx@tcp(db:3306)/app",
		"host=db password=hunter2 user=ann":                       "host=db password=xxxxx user=ann",
		`host=db password = 'two \' words' user=ann`:              "host=db password = xxxxx user=ann",
		`Get "https://api/v1?access_token=abc&page=2": EOF`:       `Get "https://api/v1?access_token=xxxxx&page=2": EOF`,
		"https://s3/b?X-Amz-Credential=AK%2F1&X-Amz-Signature=ff": "https://s3/b?X-Amz-Credential=xxxxx&X-Amz-Signature=xxxxx",
		"https://maps/q?key=abc&sig=def&api_key=ghi":              "https://maps/q?key=xxxxx&sig=xxxxx&api_key=xxxxx",
	} {
		assert.Equal(t, want, Text(in))
		assert.Equal(t, want, Text(want))
	}
}

func TestTextLeavesTheRest(t *testing.T) {
	for _, s := range []string{
		"dial tcp 127.0.0.1:9999: connection refused", "https://example.com/@ann?page=2", "mail ann@example.com",
		"http://api.example:8080/users/bob@example.com", `Get "http://api:8080/users/bob@example.com": EOF`, "api:8080/users/bob@example.com",
		"http://api:8080?to=bob@example.com", "http://[::1]:8080/bob@example.com", "https://api/users/mail:bob@example.com",
		"http://api:8080 refused bob@example.com", "http://api: no user bob@example.com", "mailto:bob@example.com", `C:\go\m@v1.2.0\a.go`,
		`Get "http://api:8080": no user bob@example.com`, "mongodb://a:27017,b:27017/db?app=x@y",
		"key=5 is late", "C:/go/pkg/mod/example.com/m@v1.2.0/a.go:12", "/go/pkg/mod/example.com/m@v1.2.0/a.go:12",
	} {
		assert.Equal(t, s, Text(s))
	}
}

func TestNoPasswordSurvivesInAURL(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		password := "HEAD" + rapid.String().Draw(t, "password") + "TAIL"
		u := url.URL{Scheme: "https", User: url.UserPassword("ann", password), Host: "db", RawQuery: url.Values{"token": {password}}.Encode()}
		assert.Equal(t, "dial https://ann:xxxxx@db?token=xxxxx failed", Text("dial "+u.String()+" failed"))
	})
}

// Such errors quote the URL, or only its start, and then again the part that is wrong.
func TestNoPasswordSurvivesInTheErrorOfAURLThatWasNotEscaped(t *testing.T) {
	marks := []string{"", "#", "/", "?", " ", `"`, "'", `\`, "%", ":", "[", "=", "é", "\t"}
	for _, first := range marks {
		for _, second := range marks {
			address := "http://app:Sek" + first + "Zq" + second + "Wv@host/path"
			_, err := http.NewRequest(http.MethodGet, address, nil)
			for _, text := range []string{fmt.Sprint(err), fmt.Sprintf("%q", fmt.Sprint(err)), fmt.Sprint(errors.Unwrap(err)), "dial " + address + " failed"} {
				if !strings.HasPrefix(text, "invalid URL escape") { // alone, nothing tells that it is of a password
					assert.NotRegexp(t, "Sek|Zq|Wv", Text(text), text)
				}
				assert.Equal(t, Text(text), Text(Text(text)))
			}
		}
	}
	_, err := url.Parse("http://app:Sekret#1@host/") //nolint:staticcheck // the test needs the error of an invalid URL
	assert.EqualError(t, Error(err), `parse "http://app:xxxxx": invalid port "xxxxx" after host`)
}

func TestErrorKeepsItsCause(t *testing.T) {
	err := Error(fmt.Errorf("pg://ann:hunter2@db: %w", io.EOF))
	require.EqualError(t, err, "pg://ann:xxxxx@db: EOF")
	require.ErrorIs(t, err, io.EOF)
	assert.Same(t, io.EOF, Error(io.EOF))
}

func TestLoggerMasksEveryPartOfARecord(t *testing.T) {
	const dsn = "pg://ann:hunter2@db"
	parsed, err := url.Parse(dsn)
	require.NoError(t, err)
	var out strings.Builder
	Logger(slog.New(slog.NewJSONHandler(&out, nil))).With("with", dsn).WithGroup("g").
		Info(dsn, "error", errors.New(dsn), "url", parsed, slog.Group("inner", "list", []string{dsn}), "count", 3)
	assert.NotContains(t, out.String(), "hunter2")
	assert.Equal(t, 5, strings.Count(out.String(), Mask))
	assert.Contains(t, out.String(), `"count":3`)
}
