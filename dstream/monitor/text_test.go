package monitor

import (
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"

	"github.com/millrace/millrace/internal/fault"
)

func TestAnErrorKeepsItsCause(t *testing.T) {
	const refused = "127.0.0.1:5432 (db): dial error: connection refused"
	assert.Equal(t, "failed to connect to `user=ann`: "+refused, brief(errors.New("failed to connect to `user=ann`:\n\t"+refused+"\n\t"+refused)))

	long := errors.New("inserting " + strings.Repeat("é", 10_000) + ": disk full")
	for limit, text := range map[int]string{maxBrief: brief(long), maxError: errorText(long)} {
		assert.Regexp(t, "^inserting é+ … é+: disk full$", text)
		assert.LessOrEqual(t, len(text), limit)
		assert.True(t, utf8.ValidString(text))
	}
}

func TestOnlyTheFullTextOfAPanicHasItsStack(t *testing.T) {
	err := fault.Catch("Map", func() error { panic("no such user") })
	assert.Equal(t, "panic in Map: no such user", brief(err))
	assert.Contains(t, errorText(err), "text_test.go")
}
