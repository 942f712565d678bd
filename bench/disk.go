//go:build linux

package main

import (
	"errors"
	"os"
	"time"
)

const (
	diskName      = "disk"
	diskDuration  = 5 * time.Second
	writesPerSync = 16 // about 16 MB
)

// measureDisk appends the corpus to a file beside the engines' temporary
// directories and syncs it, which shows the limit of an engine that stores its input.
func measureDisk(c *corpus) (r result) {
	file, err := os.CreateTemp("", "streambench-disk-")
	if err != nil {
		return result{Engine: diskName, Error: err.Error()}
	}
	r = measureSink(diskName, c, diskDuration, func(input *cursor) error {
		for range writesPerSync {
			text, _ := input.next(linesPerWrite)
			if _, err := file.Write(text); err != nil {
				return err
			}
		}
		return file.Sync()
	})
	if err := errors.Join(file.Close(), os.Remove(file.Name())); err != nil {
		return result{Engine: diskName, Error: err.Error()}
	}
	return r
}
