package main

import (
	"flag"
	"fmt"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/millrace/millrace/internal/journal"
	"github.com/millrace/millrace/messages"
)

// openCopy returns a copy from the call's first place to its second.
func openCopy(c *call) (copying journal.Copy, err error) {
	copying.Progress = progressBar(c.progress, "copying")
	copying.From, err = open(c.ctx, c.args[0])
	if err != nil {
		return copying, err
	}
	copying.To, err = openOrMake(c.ctx, c.args[1])
	return copying, err
}

func savepoint(c *call) error {
	copying, err := openCopy(c)
	if err != nil {
		return err
	}
	saved, err := copying.Save(c.ctx, messages.Time(time.Now().UnixMilli()))
	if err != nil {
		return err
	}
	c.say("saved %v to %v, and verified it: %s", copying.From, copying.To, size(saved.Bytes))
	c.say("it has the state %s, and the input that was logged by then", after(saved.Batch, 0))
	return nil
}

func restoreFlags(flags *flag.FlagSet, o *options) {
	flags.BoolVar(&o.rewindSinks, "rewind-sinks", false, "")
}

func restore(c *call) error {
	copying, err := openCopy(c)
	if err != nil {
		return err
	}
	restored, err := copying.Restore(c.ctx, c.rewindSinks)
	if err != nil {
		return err
	}
	m := restored.Manifest
	c.say("restored %v to %v as job %s, and verified it", copying.From, copying.To, m.Job)
	c.say("the job begins with the state %s, and replays %s", after(m.Time, m.Zero), english.Plural(len(restored.Batches), "logged batch", ""))
	if c.rewindSinks {
		c.say("a sink that has gone further will get the results of the input from there on again")
	} else {
		c.say("a sink with no commits begins there; one that has gone further will be refused, as -rewind-sinks was not given")
	}
	return nil
}

// after says which batch a state is of. none is the time that stands for no batch.
func after(batch, none messages.Time) string {
	if batch == none {
		return "before the first batch"
	}
	return fmt.Sprintf("after batch %s", batchTime(batch))
}
