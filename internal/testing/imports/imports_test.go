// Package imports holds the table of which packages may import which.
package imports

import (
	"errors"
	"go/build"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	module = "github.com/millrace/millrace/"
	root   = "../../.."
)

// A rule covers a package and those below it that have no rule of their own. They may import the helpers,
// the packages under the same rule, and those under the rules that it lists. Tests may import anything.
var rules = map[string]string{
	"messages": "",
	"actors":   "messages internal/timeline",
	"rdd":      "internal/engine",
	"dstream": "actors rdd internal/amend internal/connector internal/driver internal/engine internal/graph internal/intake internal/journal " +
		"internal/mesh internal/operator internal/state internal/worker",

	"actors/cluster":     "internal/mesh",
	"dstream/aggregate":  "internal/engine",
	"dstream/eventtime":  "dstream internal/engine internal/graph internal/operator",
	"dstream/table":      "dstream dstream/eventtime internal/engine internal/graph internal/operator",
	"dstream/streamtest": "actors rdd dstream internal/driver internal/graph",
	"dstream/lake":       "dstream internal/engine internal/journal",
	"dstream/diskstate":  "dstream internal/driver internal/state",
	"dstream/hdfs":       "",
	"dstream/s3":         "",
	"dstream/kafka":      "dstream",
	"dstream/mqtt":       "dstream rdd",
	"dstream/nats":       "dstream",
	"dstream/postgres":   "dstream dstream/table",
	"dstream/monitor":    "dstream",
	"cmd":                "messages dstream/s3 internal/amend internal/engine internal/graph internal/journal",

	"internal/engine":    "",
	"internal/journal":   "messages",
	"internal/timeline":  "messages",
	"internal/watermark": "messages internal/engine",
	"internal/mesh":      "internal/engine",
	"internal/state":     "messages internal/engine internal/journal",
	"internal/intake":    "messages actors internal/engine internal/journal",
	"internal/connector": "internal/engine internal/intake internal/journal",
	"internal/graph":     "messages internal/engine internal/journal internal/state internal/timeline",
	"internal/operator":  "messages internal/connector internal/engine internal/graph internal/intake internal/state internal/watermark",
	"internal/amend":     "messages internal/engine internal/graph internal/journal internal/watermark",
	"internal/worker":    "messages actors internal/engine internal/graph internal/intake internal/journal internal/state",
	"internal/driver":    "messages actors internal/amend internal/engine internal/graph internal/journal internal/mesh internal/worker",
}

// helpers know nothing of jobs. Any package may import them, and they import only each other and the engine's raw.
var helpers = []string{
	"internal/fault", "internal/hostcheck", "internal/lines", "internal/record", "internal/redact", "internal/retry",
	"internal/split", "internal/unpack",
}

// unruled are the folders that are no part of the library.
var unruled = []string{"bench", "docs", "examples", "internal/testing"}

// ruleOf returns the name of the rule that covers a package, or "".
func ruleOf(path string) string {
	for ; path != "."; path = filepath.ToSlash(filepath.Dir(path)) {
		if _, ok := rules[path]; ok {
			return path
		}
	}
	return ""
}

func mayImport(from, to string) bool {
	switch {
	case slices.Contains(helpers, to):
		return true
	case slices.Contains(helpers, from):
		return to == "internal/engine/raw"
	}
	own, other := ruleOf(from), ruleOf(to)
	return own != "" && own == other || slices.Contains(strings.Fields(rules[own]), other)
}

// library returns, for each package of the library, those of the module that it imports.
func library(t *testing.T) map[string][]string {
	packages := map[string][]string{}
	require.NoError(t, fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || path == "." {
			return err
		}
		if slices.Contains(unruled, path) || entry.Name() == "testdata" || strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		found, err := build.ImportDir(filepath.Join(root, path), 0)
		if errors.As(err, new(*build.NoGoError)) {
			return nil
		}
		packages[path] = nil
		for _, imported := range found.Imports {
			if own, ok := strings.CutPrefix(imported, module); ok {
				packages[path] = append(packages[path], own)
			}
		}
		return err
	}))
	require.Contains(t, packages["internal/driver"], "internal/worker")
	return packages
}

func TestPackagesImportOnlyWhatTheTableAllows(t *testing.T) {
	for path, imports := range library(t) {
		assert.True(t, ruleOf(path) != "" || slices.Contains(helpers, path), "%s has no rule", path)
		for _, imported := range imports {
			assert.True(t, mayImport(path, imported), "%s may not import %s", path, imported)
		}
	}
}

func TestTheTableRefusesImportsAgainstTheLayers(t *testing.T) {
	for from, to := range map[string]string{
		"internal/operator/keyed": "internal/driver",
		"internal/graph":          "internal/worker",
		"dstream":                 "dstream/kafka",
		"dstream/kafka":           "internal/graph",
		"internal/retry":          "internal/journal",
		"rdd":                     "internal/testing/seeded",
	} {
		assert.False(t, mayImport(from, to), "%s may import %s", from, to)
	}
}

func TestTheArchitectureShowsEveryPackage(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(root, "docs", "architecture.md"))
	require.NoError(t, err)
	for path := range library(t) {
		shown := strings.Contains(string(page), "`"+strings.TrimPrefix(path, "internal/")+"`")
		assert.True(t, shown, "docs/architecture.md does not show %s", path)
	}
}
