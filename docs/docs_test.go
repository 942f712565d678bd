// Package docs_test holds the manual to the code.
package docs_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// files returns the text of the repository's files with an extension, by path.
func files(t *testing.T, extension string) map[string]string {
	texts := map[string]string{}
	require.NoError(t, filepath.WalkDir("..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != extension {
			return err
		}
		text, err := os.ReadFile(path)
		texts[path] = string(text)
		return err
	}))
	require.NotEmpty(t, texts)
	return texts
}

func squeeze(text string) string { return strings.Join(strings.Fields(text), " ") }

// A block of Go is either a program, which is compiled here, or an excerpt of a file that is compiled.
func TestCodeInDocsCompiles(t *testing.T) {
	var code strings.Builder
	for _, text := range files(t, ".go") {
		code.WriteString(squeeze(text))
	}
	for path, text := range files(t, ".md") {
		for _, match := range regexp.MustCompile("(?s)```go\r?\n(.*?)```").FindAllStringSubmatch(text, -1) {
			if block := match[1]; strings.HasPrefix(block, "package main") {
				program := filepath.Join(t.TempDir(), "main.go")
				require.NoError(t, os.WriteFile(program, []byte(block), 0o600))
				output, err := exec.Command("go", "build", "-o", os.DevNull, program).CombinedOutput()
				assert.NoError(t, err, "%s:\n%s", path, output)
			} else {
				assert.True(t, strings.Contains(code.String(), squeeze(block)), "%s has code that no Go file has:\n%s", path, block)
			}
		}
	}
}

func TestLinksLeadToFiles(t *testing.T) {
	for path, text := range files(t, ".md") {
		prose := regexp.MustCompile("(?s)```.*?```|`[^`]*`").ReplaceAllString(text, "")
		for _, link := range regexp.MustCompile(`\]\(([^):#]+)[)#]`).FindAllStringSubmatch(prose, -1) {
			_, err := os.Stat(filepath.Join(filepath.Dir(path), link[1]))
			assert.NoError(t, err, path)
		}
	}
}

// anchors returns the names by which links reach the headings of a page.
func anchors(page string) (names []string) {
	punctuation := regexp.MustCompile(`[^a-z0-9 _-]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*?)\r?$`).FindAllStringSubmatch(page, -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(heading[1]), "")
		names = append(names, strings.ReplaceAll(words, " ", "-"))
	}
	return names
}

func TestLinksLeadToHeadings(t *testing.T) {
	pages := files(t, ".md")
	for path, text := range pages {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)#([^)]+)\)`).FindAllStringSubmatch(text, -1) {
			target := path
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(path), link[1])
			}
			assert.Contains(t, anchors(pages[target]), link[2], "%s links to %s", path, target)
		}
	}
}

func TestEveryOptionIsListed(t *testing.T) {
	page, err := os.ReadFile("options.md")
	require.NoError(t, err)
	for path, text := range files(t, ".go") {
		if strings.HasPrefix(filepath.ToSlash(path), "../dstream/") {
			for _, option := range regexp.MustCompile(`(?m)^func (With\w+)\(`).FindAllStringSubmatch(text, -1) {
				assert.True(t, strings.Contains(string(page), "`"+option[1]+"("), "options.md lacks %s", option[1])
			}
		}
	}
}
