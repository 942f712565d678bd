package main

import (
	"github.com/dustin/go-humanize/english"

	"github.com/millrace/millrace/internal/journal"
)

// verify checks every file of a checkpoint, and draws its progress meanwhile.
func verify(c *call) error {
	s, err := open(c.ctx, c.args[0])
	if err != nil {
		return err
	}
	files, draw := 0, progressBar(c.progress, "verifying")
	err = journal.Verify(c.ctx, s, func(done, total int) {
		files = total
		draw(done, total)
	})
	if err != nil {
		return err
	}
	if _, err := journal.RecoverExisting(c.ctx, s); err != nil {
		return err
	}
	c.say("ok: %s checked, and the log can be recovered", english.Plural(files, "file", ""))
	return nil
}
