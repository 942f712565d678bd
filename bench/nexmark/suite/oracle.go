// Package suite checks answers to Nexmark's queries 0 to 22 against DuckDB, which runs oracle.sql over the
// same events as one batch.
//
// Begin with [WriteInput]. [Ask] writes the rows to expect, and [Check] compares an engine's with them.
// README.md in the folder above states the files' formats and the queries.
package suite

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/millrace/millrace/bench/nexmark"
)

// Queries is how many there are. They are numbered from 0.
const Queries = 23

// SideInput returns the name of query 13's second file, which lies beside the events.
func SideInput(events string) string { return events + ".side" }

// WriteInput writes count full-sized events to a file, rate of them to a second of event time, and the side input.
func WriteInput(events string, seed uint64, count, rate int64) error {
	return errors.Join(
		writeFile(events, func(w io.Writer) error {
			return nexmark.WriteEvents(w, nexmark.Full(seed, nexmark.Generate(seed, count, rate)))
		}),
		writeFile(SideInput(events), nexmark.WriteSideInput))
}

func writeFile(name string, write func(io.Writer) error) error {
	file, err := os.Create(name)
	if err != nil {
		return err
	}
	// Synced now, or an engine's first checkpoints would wait behind it.
	return errors.Join(write(file), file.Sync(), file.Close())
}

//go:embed oracle.sql
var views string

const script = `
import sys, duckdb
events, side, spill = sys.argv[1:4]
db = duckdb.connect(config={"temp_directory": spill})
db.execute("set enable_progress_bar = false")
db.execute("set variable events = ?", [events])
db.execute("set variable side = ?", [side])
db.execute(sys.stdin.read())
for query, path in zip(sys.argv[4::2], sys.argv[5::2]):
    db.view("q" + query).write_csv(path, header=False)
`

// Expected returns the name of the file in dir that has a query's rows.
func Expected(dir string, query int) string { return filepath.Join(dir, fmt.Sprintf("q%d.csv", query)) }

// Ask has DuckDB answer queries over a file of events, into the files in dir that [Expected] names. It runs
// python3, with the module duckdb from the folder that $MILLRACE_PYTHONPATH names.
func Ask(ctx context.Context, events, dir string, queries ...int) error {
	args := []string{"-c", script, events, SideInput(events), filepath.Join(dir, "spill")}
	for _, query := range queries {
		args = append(args, strconv.Itoa(query), Expected(dir, query))
	}
	cmd := exec.CommandContext(ctx, "python3", args...)
	cmd.Env, cmd.Stdin = append(os.Environ(), "PYTHONPATH="+os.Getenv("MILLRACE_PYTHONPATH")), strings.NewReader(views)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("running DuckDB, which `scripts/servers install tools` installs and `scripts/servers env` names: %w\n%s", err, output)
	}
	return nil
}
