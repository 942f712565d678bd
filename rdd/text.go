package rdd

import (
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/lines"
	"github.com/millrace/millrace/internal/record"
)

// TextFile returns the lines of a file, or of a directory's files in the order of their names, with
// one partition per file. In a directory it skips folders and names that begin with "." or "_".
// A name that ends in ".gz" is read through gzip. LF, CRLF and CR all end a line, a UTF-8 byte order
// mark is dropped, and a line over 16 MiB is an error.
func TextFile(path string) *RDD[string] {
	op, env := engine.NewOp("TextFile"), engine.Standalone()
	files, err := listFiles(path)
	if err != nil {
		return wrap(engine.Failed[string](env, fmt.Errorf("rdd: %v: %w", op, err)))
	}
	if len(files) == 0 {
		return FromSlice[string](nil)
	}
	onDisk := engine.Source(env, make([]int, len(files)), func(t *engine.Task, p int, emit engine.Emit[string]) error {
		return readLines(files[p], engine.LineEmitter(t, op, emit))
	})
	return wrap(engine.Narrow(onDisk, onDisk.Scan)) // unlike a source in memory, it is worth caching
}

func listFiles(path string) (files []string, err error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	entries, err := os.ReadDir(path)
	for _, e := range entries {
		if !e.IsDir() && !strings.HasPrefix(e.Name(), ".") && !strings.HasPrefix(e.Name(), "_") {
			files = append(files, filepath.Join(path, e.Name()))
		}
	}
	return files, err
}

func readLines(path string, emit func(run string) error) error {
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("rdd: %w", err)
	}
	defer file.Close()
	var in io.Reader = file
	if strings.EqualFold(filepath.Ext(path), ".gz") {
		if in, err = gzip.NewReader(file); err != nil {
			return fmt.Errorf("rdd: reading %s: %w", path, err)
		}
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
func (r *RDD[T]) SaveAsTextFile(ctx context.Context, dir string) error {
	op, d := engine.NewOp("SaveAsTextFile"), r.data()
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
		err = d.Scan(t, p, func(chunk []T) error {
			t.Enter(op, len(chunk))
			_, err := out.Write(record.AppendLines(out.AvailableBuffer(), chunk))
			return err
		})
		return errors.Join(err, out.Flush(), file.Close())
	})
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "_SUCCESS"), nil, 0o666)
}
