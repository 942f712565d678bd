package s3_test

import (
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestExampleGoesOnWhereItEnded(t *testing.T) {
	server, dir := httptest.NewServer(new(mock)), t.TempDir()
	defer server.Close()
	input := filepath.Join(dir, "input")
	require.NoError(t, os.WriteFile(input, []byte("the only line\n"), 0o600))
	for name, value := range map[string]string{"S3_ENDPOINT": server.URL, "S3_KEY": "key", "S3_SECRET": "secret", "INPUT": input} {
		t.Setenv(name, value)
	}
	printed := func() string {
		output, err := os.CreateTemp(dir, "output")
		require.NoError(t, err)
		defer output.Close()
		defer func(stdout *os.File) { os.Stdout = stdout }(os.Stdout)
		os.Stdout = output
		Example()
		text, err := os.ReadFile(output.Name())
		require.NoError(t, err)
		return string(text)
	}
	assert.Contains(t, printed(), "the only line")
	assert.NotContains(t, printed(), "the only line")
}
