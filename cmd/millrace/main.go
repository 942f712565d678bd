// Command millrace reads a job's checkpoint directory. It never writes there, and the job may be running.
//
//	millrace inspect DIR           list its batches, positions, operators and sizes
//	millrace inspect DIR OPERATOR  print an operator's state as JSON lines
//	millrace verify DIR            check every checksum
//
// It exits with 1 if the checkpoint is damaged or cannot be read, and with 2 if it is called wrongly.
package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
)

const usage = `Usage:
  millrace inspect DIR           list a checkpoint's batches, positions, operators and sizes
  millrace inspect DIR OPERATOR  print an operator's state as JSON lines
  millrace verify DIR            check every checksum

Nothing is written to DIR, and its job may be running.
`

func main() { os.Exit(run(context.Background(), os.Args[1:], os.Stdout, os.Stderr)) }

// run returns the exit status.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	out := bufio.NewWriter(stdout) // keeps the first failure to write, for Flush
	var err error
	switch {
	case len(args) > 0 && args[0] == "help" || slices.ContainsFunc(args, asksForHelp):
		fmt.Fprint(out, usage)
	case len(args) == 2 && args[0] == "inspect":
		err = inspect(ctx, out, args[1])
	case len(args) == 3 && args[0] == "inspect" && !strings.HasPrefix(args[1], "-"):
		err = dump(ctx, out, args[1], args[2])
	case len(args) == 2 && args[0] == "verify":
		err = verify(ctx, out, stderr, args[1])
	default:
		fmt.Fprint(stderr, usage)
		return 2
	}
	err = cmp.Or(err, out.Flush())
	if err != nil {
		for fault := range strings.Lines(err.Error()) {
			fmt.Fprintln(stderr, "millrace:", printable(strings.TrimSuffix(fault, "\n")))
		}
		return 1
	}
	return 0
}

func asksForHelp(arg string) bool { return arg == "-h" || arg == "-help" || arg == "--help" }
