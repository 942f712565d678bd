package rdd_test

import (
	"bytes"
	"compress/gzip"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/rdd"
)

func writeFiles(t *testing.T, files map[string]string) (dir string) {
	dir = t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o777))
		require.NoError(t, os.WriteFile(path, []byte(text), 0o666))
	}
	return dir
}

func gzipped(t *testing.T, text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write([]byte(text))
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return packed.String()
}

func TestTextFileReadsFilesAsPeopleSaveThem(t *testing.T) {
	files := map[string]string{
		"lf": "oat\n\n水車\n", "crlf": "oat\r\n\r\n水車\r\n", "cr": "oat\r\r水車\r", "unterminated": "oat\n\n水車",
		"bom": "\ufeffoat\n\n水車\n", "packed.GZ": gzipped(t, "oat\r\n\r\n水車"), "odd[name]*": "oat\n\n水車\n",
		"packed.txt": gzipped(t, "oat\n\n水車\n"),
	}
	dir := writeFiles(t, files)
	for name := range files {
		assert.Equal(t, []string{"oat", "", "水車"}, collect(t, rdd.TextFile(filepath.Join(dir, name))), name)
	}
}

func TestTextFileReadsDirectoriesAndPatternsInOrder(t *testing.T) {
	dir := writeFiles(t, map[string]string{
		"b.log": "2", "a.log": "1", "c.txt": "3", "empty": "", ".hidden.log": "no", "_SUCCESS": "no", "day/d.log": "4",
	})
	assert.Equal(t, []string{"1", "2", "3"}, collect(t, rdd.TextFile(dir)))
	assert.Equal(t, []string{"1", "2"}, collect(t, rdd.TextFile(filepath.Join(dir, "*.log"))))
	assert.Equal(t, []string{"4"}, collect(t, rdd.TextFile(filepath.Join(dir, "d*"))))
	assert.Empty(t, collect(t, rdd.TextFile(t.TempDir())))
}

func TestTextFileNamesWhatItCannotRead(t *testing.T) {
	whole := gzipped(t, strings.Repeat("oat\n", 100))
	dir := writeFiles(t, map[string]string{
		"utf16": "\xff\xfeo\x00\n\x00", "plain.gz": "no gzip at all", "cut.gz": whole[:len(whole)-5], "long": strings.Repeat("x", 16<<20+1),
		"a": "PK\x03\x04", "b": "\xfd7zXZ\x00", "c": "\x28\xb5\x2f\xfd", "d": gzipped(t, strings.Repeat("\x00", 257)+"ustar\x0000"),
	})
	for name, cause := range map[string]string{
		"utf16": "UTF-16", "plain.gz": "gzip", "cut.gz": "unexpected EOF", "long": "over the limit",
		"a": "it is zip", "b": "it is xz", "c": "it is zstd", "d": "it is tar inside gzip",
	} {
		_, err := rdd.TextFile(filepath.Join(dir, name)).Count(t.Context())
		assert.ErrorContains(t, err, cause)
		assert.ErrorContains(t, err, filepath.Join(dir, name))
	}
	for _, name := range []string{"missing", "*.missing"} {
		_, err := rdd.TextFile(filepath.Join(dir, name)).Count(t.Context())
		assert.ErrorIs(t, err, fs.ErrNotExist)
	}
}

func TestSaveAsTextFileIsWholeOrAbsentAndOverwritesNothing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "out", "day")
	r := rdd.FromSlice([]rdd.Pair[string, int]{rdd.KV("a", 1), rdd.KV("b", 0), rdd.KV("c", 3)}).Repartition(2)
	require.Error(t, rdd.MapValues(r, func(n int) int { return 1 / n }).SaveAsTextFile(t.Context(), dir))
	assert.NoDirExists(t, dir)

	require.NoError(t, r.SaveAsTextFile(t.Context(), dir))
	assert.ErrorIs(t, rdd.FromSlice([]int{1}).SaveAsTextFile(t.Context(), dir), fs.ErrExist)
	assert.FileExists(t, filepath.Join(dir, "_SUCCESS"))
	assert.FileExists(t, filepath.Join(dir, "part-00001"))
	assert.Equal(t, []string{"(a,1)", "(b,0)", "(c,3)"}, collect(t, rdd.TextFile(dir)))
}
