package dstream_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
)

// spool is a directory of files, which it stages under hidden names. A ticket is a file's name.
type spool string

func (spool) Recover(context.Context, dstream.Turn, []string) error { return nil }

func (s spool) Stage(_ context.Context, _ dstream.Turn, rows []string) (string, error) {
	name := rand.Text() + ".txt"
	file, err := os.Create(filepath.Join(string(s), "."+name))
	if err != nil {
		return "", err
	}
	_, err = fmt.Fprintln(file, strings.Join(rows, "\n"))
	return name, errors.Join(err, file.Sync(), file.Close())
}

func (s spool) Commit(_ context.Context, turn dstream.Turn, names []string) error {
	for _, name := range names {
		err := os.Rename(filepath.Join(string(s), "."+name), filepath.Join(string(s), name))
		renamedBefore := turn.Again && errors.Is(err, fs.ErrNotExist)
		if err != nil && !renamedBefore {
			return err
		}
	}
	return nil
}

// A batch is staged, lost in a crash and staged again. Only one of its files is committed.
func ExampleWriteInTwoPhases() {
	dir, err := os.MkdirTemp("", "spool")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	p := streamtest.New(time.Second, dstream.WithCheckpoint(filepath.Join(dir, "checkpoint")), dstream.WithWorkers(1))
	dstream.WriteInTwoPhases(streamtest.Batches(p, []string{"wheat", "rye"}), spool(dir))
	if err := errors.Join(p.CrashInBatch(), p.Run(1)); err != nil {
		log.Fatal(err)
	}

	names, _ := fs.Glob(os.DirFS(dir), "[^.]*.txt")
	for _, name := range names {
		text, _ := fs.ReadFile(os.DirFS(dir), name)
		fmt.Print(string(text))
	}
	// Output:
	// wheat
	// rye
}
