package docs_test

import (
	"go/doc"
	"go/parser"
	"go/token"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The documentation shows an Example as a whole program, made from its own file. That fails if the Example
// needs a helper from another file, and a user cannot compile it if it imports an internal package.
func TestEachExampleIsAProgramThatUsersCanCompile(t *testing.T) {
	checked := 0
	for path, text := range files(t, ".go") {
		slashed := filepath.ToSlash(path)
		if !strings.HasSuffix(path, "_test.go") || strings.Contains(slashed, "/internal/") || strings.HasPrefix(slashed, "../examples/") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, text, parser.ParseComments)
		require.NoError(t, err)
		for _, example := range doc.Examples(file) {
			checked++
			if example.Play == nil {
				t.Errorf("%s: Example%s needs something from another file", path, example.Name)
				continue
			}
			for _, imported := range example.Play.Imports {
				assert.NotContains(t, imported.Path.Value, "/internal/", "%s: Example%s", path, example.Name)
			}
		}
	}
	require.Positive(t, checked)
}
