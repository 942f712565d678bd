// Command millrace inspects, backs up, restores and repairs the checkpoints of jobs. `millrace help` lists
// its commands, and docs/operations.md has recipes.
//
// It exits with 1 if a command fails, and with 2 if it is called wrongly.
package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/millrace/millrace/internal/journal"
)

// command is one thing that the program can do.
type command struct {
	name     string
	usage    string // its arguments and flags
	summary  string
	min, max int // how many arguments it takes
	// flags, if set, declares its flags.
	flags func(*flag.FlagSet, *options)
	run   func(*call) error
}

var commands = []command{
	{"inspect", "CHECKPOINT [OPERATOR]", "list its batches, positions, operators and sizes, or show an operator's state", 1, 2, nil, inspect},
	{"verify", "CHECKPOINT", "check every checksum", 1, 1, nil, verify},
	{"savepoint", "CHECKPOINT DEST", "make a verified copy in an empty place, while the job runs", 2, 2, nil, savepoint},
	{"restore", "[-rewind-sinks] SAVEPOINT CHECKPOINT", "make a checkpoint in an empty place", 2, 2, restoreFlags, restore},
	{"get", "CHECKPOINT OPERATOR KEY", "print one key's state", 3, 3, nil, get},
	{"put", "[-table NAME] CHECKPOINT OPERATOR KEY VALUE", "set one key's state, as JSON", 4, 4, putFlags, put},
	{"remove", "CHECKPOINT OPERATOR KEY", "remove one key's state", 3, 3, nil, remove},
	{"dump", "CHECKPOINT OPERATOR", "print an operator's state as JSON lines that load takes", 2, 2, nil, dumpExactly},
	{"load", "CHECKPOINT OPERATOR FILE", "replace an operator's state by a dump; the FILE - is standard input", 3, 3, nil, load},
	{"drop-field", "CHECKPOINT OPERATOR FIELD", "take a field out of an operator's state, so that an older program opens it", 3, 3, nil, dropField},
	{"drop", "CHECKPOINT OPERATOR", "discard all that an operator has stored", 2, 2, nil, drop},
	{"rename", "CHECKPOINT OLD NEW", "give an operator, source or sink another name", 3, 3, nil, rename},
	{"move", "(-time TIME | -offset PARTITION=N ... | -start | -cancel) [-keep-windows] CHECKPOINT SOURCE",
		"have the job's next start go on elsewhere in a source", 2, 2, moveFlags, move},
	{"skip", "CHECKPOINT", "have the job skip the records on which its unfinished batches fail", 1, 1, nil, skip},
}

const places = `
Each place is a directory or s3://BUCKET/PREFIX. A CHECKPOINT that is read or repaired may be a savepoint.
S3 is reached with the AWS SDK's usual settings, such as AWS_REGION and AWS_ENDPOINT_URL.
`

// options has the flags of all commands.
type options struct {
	rewindSinks bool
	table       string
	move        journal.Move
	cancel      bool
}

// call is one run of a command.
type call struct {
	options
	ctx      context.Context
	args     []string
	in       io.Reader
	out      io.Writer
	progress io.Writer
}

// usageError says that a command was called wrongly.
type usageError struct{ error }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process
	os.Exit(run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// run returns the exit status.
func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	if len(args) > 0 && args[0] == "help" || slices.ContainsFunc(args, asksForHelp) {
		printUsage(stdout)
		return 0
	}
	at := slices.IndexFunc(commands, func(c command) bool { return len(args) > 0 && c.name == args[0] })
	if at < 0 {
		printUsage(stderr)
		return 2
	}
	out := bufio.NewWriter(stdout) // keeps the first failure to write, for Flush
	cmd, c := commands[at], &call{ctx: ctx, in: stdin, out: out, progress: stderr}
	err := cmd.parse(c, args[1:])
	if err == nil {
		err = cmd.run(c)
	}
	err = cmp.Or(err, out.Flush())
	if err == nil {
		return 0
	}
	for fault := range strings.Lines(err.Error()) {
		fmt.Fprintln(stderr, "millrace:", printable(strings.TrimSuffix(fault, "\n")))
	}
	if errors.As(err, new(usageError)) {
		fmt.Fprintf(stderr, "Usage: millrace %s %s\n", cmd.name, cmd.usage)
		return 2
	}
	return 1
}

var flagPattern, negativePattern = regexp.MustCompile(`^--?[a-zA-Z]`), regexp.MustCompile(`^-\d`)

// parse takes flags wherever they stand. A negative number is no flag, as it may be a key.
func (cmd command) parse(c *call, args []string) error {
	flags := flag.NewFlagSet(cmd.name, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	if cmd.flags != nil {
		cmd.flags(flags, &c.options)
	}
	for len(args) > 0 {
		if cmd.flags == nil || !flagPattern.MatchString(args[0]) {
			c.args, args = append(c.args, args[0]), args[1:]
			continue
		}
		n := slices.IndexFunc(args, negativePattern.MatchString) // the package would take it for a flag
		if n < 0 {
			n = len(args)
		}
		if err := flags.Parse(args[:n]); err != nil {
			return usageError{err}
		}
		args = args[n-flags.NArg():]
	}
	if len(c.args) > 0 && strings.HasPrefix(c.args[0], "-") {
		return usageError{fmt.Errorf("%s has no flag %s", cmd.name, c.args[0])}
	}
	if len(c.args) < cmd.min || len(c.args) > cmd.max {
		return usageError{fmt.Errorf("%s was given the wrong number of arguments: %d", cmd.name, len(c.args))}
	}
	return nil
}

func printUsage(out io.Writer) {
	fmt.Fprintln(out, "Usage:")
	for _, c := range commands {
		fmt.Fprintf(out, "  millrace %s %s\n      %s\n", c.name, c.usage, c.summary)
	}
	fmt.Fprint(out, places)
}

func asksForHelp(arg string) bool { return arg == "-h" || arg == "-help" || arg == "--help" }
