package suite

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCheckTellsRightRowsFromWrong(t *testing.T) {
	check := func(query int, want string, files map[string]string) error {
		dir := t.TempDir()
		files["../want"] = want
		for name, text := range files {
			path := filepath.Join(dir, "out", name)
			require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
			require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		}
		return Check(query, filepath.Join(dir, "want"), filepath.Join(dir, "out"))
	}
	assert.NoError(t, check(0, "a\nb\n", map[string]string{"1": "b\n", "2": "a\n", "_staging/3": "c\n"}))
	assert.EqualError(t, check(0, "a\nb\n", map[string]string{"1": "a\na\n"}), `wrong rows: 1 of 2 are missing ["b"] and 1 are extra ["a" "a"]`)
	assert.NoError(t, check(4, "10,7\n", map[string]string{"1": "10,5\n", "2": "10,7\n"}))
	assert.Error(t, check(4, "10,7\n", map[string]string{"1": "10,7\n", "2": "10,5\n"}))
	assert.NoError(t, check(10, "a,10:05\n", map[string]string{"hm=10%3A05/1": "a\n"}))
	assert.NoError(t, check(12, "7,5\n", map[string]string{"1": "7,2,0,10\n7,3,10,20\n"}))
	assert.Error(t, check(12, "7,5\n", map[string]string{"1": "7,2,0,10\n"}))
}
