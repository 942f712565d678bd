package redact

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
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
		"nats://s3cr3t@nats:4222":                                 "nats://xxxxx@nats:4222",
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
