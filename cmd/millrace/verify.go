package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/schollz/progressbar/v3"

	"github.com/millrace/millrace/internal/journal"
)

// verify checks every file of a checkpoint, and draws its progress meanwhile.
func verify(ctx context.Context, out, progress io.Writer, dir string) error {
	s, err := open(dir)
	if err != nil {
		return err
	}
	var bar *progressbar.ProgressBar
	files := 0
	err = journal.Verify(ctx, s, func(done, total int) {
		files = total
		if bar == nil {
			bar = progressbar.NewOptions(total, progressbar.OptionSetWriter(progress), progressbar.OptionSetDescription("verifying"),
				progressbar.OptionShowCount(), progressbar.OptionThrottle(100*time.Millisecond),
				progressbar.OptionOnCompletion(func() { fmt.Fprintln(progress) }))
		}
		_ = bar.Set(done) // a bar that cannot be drawn is no reason to stop
	})
	if err != nil {
		return err
	}
	if _, err := recoverLog(ctx, s); err != nil {
		return err
	}
	fmt.Fprintf(out, "ok: %s checked, and the log can be recovered\n", english.Plural(files, "file", ""))
	return nil
}
