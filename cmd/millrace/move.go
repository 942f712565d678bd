package main

import (
	"errors"
	"flag"
	"strconv"
	"strings"
	"time"

	"github.com/millrace/millrace/internal/amend"
	"github.com/millrace/millrace/internal/journal"
	"github.com/millrace/millrace/messages"
)

func moveFlags(flags *flag.FlagSet, o *options) {
	flags.Func("time", "", func(text string) error {
		t, err := time.Parse(time.RFC3339, strings.ToUpper(strings.Replace(text, " ", "T", 1)))
		if err != nil || t.UnixMilli() <= 0 {
			return errors.New("give a time after 1970 with its zone, such as 2026-12-29T03:00:00Z or 2026-12-29T04:00:00+01:00")
		}
		o.move.Time = messages.Time(t.UnixMilli())
		return nil
	})
	flags.Func("offset", "", func(text string) error {
		at := strings.LastIndexByte(text, '=')
		offset, err := strconv.ParseInt(text[at+1:], 10, 64)
		if at < 0 || err != nil || offset < 0 {
			return errors.New("give a partition as `millrace inspect` names it, and an offset, such as clicks-0=1200")
		}
		if o.move.Offsets == nil {
			o.move.Offsets = map[string]int64{}
		}
		o.move.Offsets[text[:at]] = offset
		return nil
	})
	flags.BoolVar(&o.move.All, "start", false, "")
	flags.BoolVar(&o.move.KeepWindows, "keep-windows", false, "")
	flags.BoolVar(&o.cancel, "cancel", false, "")
}

func move(c *call) error {
	given := 0
	for _, is := range []bool{c.move.Time != 0, c.move.Offsets != nil, c.move.All, c.cancel} {
		if is {
			given++
		}
	}
	if given != 1 {
		return usageError{errors.New("give one of -time, -offset, -start and -cancel")}
	}
	var request *journal.Move
	if !c.cancel {
		request = &c.move
		request.All = request.Offsets == nil
	}
	source := c.args[1]
	err := repair(c, func(e *amend.Editor) error { return e.RequestMove(c.ctx, source, request) })
	if err != nil || c.cancel {
		return err
	}
	windows := "the watermarks, windows and joins behind it will begin afresh"
	if request.KeepWindows {
		windows = "everything behind it will stay as it is"
	}
	c.say("at its next start the job will move %q to %s; %s", source, amend.Destination(request), windows)
	return nil
}
