package main

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"

	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/redact"
	"github.com/millrace/millrace/messages"
)

// printTable prints rows in aligned columns.
func printTable(out io.Writer, rows [][]string) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = printable(cell)
		}
		fmt.Fprintln(w, strings.TrimRight(strings.Join(row, "\t"), "\t"))
	}
	return w.Flush()
}

// printable masks credentials, and quotes text that would break a line or steer a terminal.
func printable(s string) string { return graphic(redact.Text(s)) }

func graphic(s string) string {
	if !utf8.ValidString(s) || strings.ContainsFunc(s, func(r rune) bool { return !strconv.IsGraphic(r) }) {
		return strconv.QuoteToGraphic(s)
	}
	return s
}

func batchTime(t messages.Time) string { return graph.Stamp(t) }

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

// say prints a line about what the command has done.
func (c *call) say(format string, args ...any) {
	fmt.Fprintln(c.out, printable(fmt.Sprintf(format, args...)))
}

// sayUnmasked is say for a line with state in it, which may be needed to put that state back.
func (c *call) sayUnmasked(line string) { fmt.Fprintln(c.out, graphic(line)) }

// progressBar returns a function that draws how many files are done.
func progressBar(to io.Writer, doing string) func(done, total int) {
	var bar *progressbar.ProgressBar
	return func(done, total int) {
		if bar == nil || bar.GetMax() != total {
			bar = progressbar.NewOptions(total, progressbar.OptionSetWriter(to), progressbar.OptionSetDescription(doing),
				progressbar.OptionShowCount(), progressbar.OptionThrottle(100*time.Millisecond),
				progressbar.OptionOnCompletion(func() { fmt.Fprintln(to) }))
		}
		_ = bar.Set(done) // a bar that cannot be drawn is no reason to stop
	}
}
