package rdd

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/lines"
	"github.com/millrace/millrace/internal/record"
	"github.com/millrace/millrace/internal/unpack"
)

// TextFile returns the lines of a file, of a directory's files, or of all that a filepath.Glob pattern
// matches. Each file is one partition, in the order of their names. In a directory it skips folders,
// and there and among matches, names that begin with "." or "_". LF, CRLF and CR all end a line, a
// UTF-8 byte order mark is dropped, and a line over 16 MiB is an error.
//
// It inflates gzip and bzip2 under any name, and zstd if the program imports dstream/lake/zstd. Any other
// compressed file or archive is an error that names its format.
func TextFile(path string) *RDD[string] {
	op, env, text := engine.NewOp("TextFile"), engine.Standalone(), raw.TypeFor[string]()
	files, err := listFiles(path)
	if err != nil {
		return wrap[string](engine.Failed(env, text, fmt.Errorf("rdd: %v: %w", op, err)))
	}
	if len(files) == 0 {
		return FromSlice[string](nil)
	}
	onDisk := engine.Source(env, text, make([]int, len(files)), func(t *engine.Task, p int, emit engine.Emit) error {
		return readLines(files[p], engine.LineEmitter(t, op, emit))
	})
	return wrap[string](engine.Narrow(onDisk, text, onDisk.Scan)) // unlike a source in memory, it is worth caching
}

func listFiles(path string) (files []string, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return listMatches(path, err)
	}
	if !info.IsDir() {
		return []string{path}, nil
	}
	entries, err := os.ReadDir(path)
	for _, e := range entries {
		if !e.IsDir() && !hidden(e.Name()) {
			files = append(files, filepath.Join(path, e.Name()))
		}
	}
	return files, err
}

// listMatches reads as a pattern a path that names nothing. If it matches nothing either, the error is missing.
func listMatches(pattern string, missing error) (files []string, _ error) {
	matches, _ := filepath.Glob(pattern)
	if len(matches) == 0 || slices.Contains(matches, pattern) { // a broken link matches itself
		return nil, missing
	}
	for _, match := range matches {
		if !hidden(filepath.Base(match)) {
			more, err := listFiles(match)
			files = append(files, more...)
			if err != nil {
				return nil, err
			}
		}
	}
	return files, nil
}

func hidden(name string) bool { return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") }

func readLines(path string, emit func(run string) error) error {
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("rdd: %w", err)
	}
	defer file.Close()
	in, err := unpack.Open(path, file)
	if err != nil {
		return fmt.Errorf("rdd: reading %s: %w", path, err)
	}
	var tooLong error
	reader := lines.NewReader(in, lines.Options{Skipped: func(size int64) {
		tooLong = fmt.Errorf("a line of %d bytes is over the limit of %d", size, lines.DefaultMaxLine)
	}})
	for {
		run, err := reader.Next(1 << 20)
		if tooLong != nil {
			err = tooLong
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return fmt.Errorf("rdd: reading %s: %w", path, err)
		}
		if emitErr := emit(run); emitErr != nil || err != nil {
			return emitErr
		}
	}
}

// SaveAsTextFile makes the directory dir, which must not exist, and writes each partition to a file
// in it, from part-00000 on, a record a line as fmt.Print gives it. An empty file _SUCCESS comes last.
// After an error the directory is removed again.
func (r *RDD[T]) SaveAsTextFile(ctx context.Context, dir string) error {
	return saveAsText(ctx, data(r), raw.TypeFor[T](), dir)
}

func saveAsText(ctx context.Context, d *engine.Data, typ *raw.Type, dir string) error {
	op, appendLines := engine.NewOp("SaveAsTextFile"), record.Lines(typ)
	if err := errors.Join(os.MkdirAll(filepath.Dir(filepath.Clean(dir)), 0o777), os.Mkdir(dir, 0o777)); err != nil {
		return fmt.Errorf("rdd: %w", err)
	}
	err := d.Each(ctx, op, func(t *engine.Task, p int) error {
		file, err := os.Create(filepath.Join(dir, fmt.Sprintf("part-%05d", p)))
		if err != nil {
			return fmt.Errorf("rdd: %w", err)
		}
		defer file.Close()
		out := bufio.NewWriterSize(file, 256<<10)
		err = d.Scan(t, p, func(chunk raw.Slice) error {
			t.Enter(op)
			_, err := out.Write(appendLines(out.AvailableBuffer(), chunk))
			return err
		})
		return errors.Join(err, out.Flush(), file.Close())
	})
	if err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	return os.WriteFile(filepath.Join(dir, "_SUCCESS"), nil, 0o666)
}
