package dstream

import (
	"github.com/millrace/millrace/internal/connector/filesink"
	"github.com/millrace/millrace/internal/journal/vfs"
)

// TextSink returns a sink for [DStream.WriteTo] that writes each batch to one file in dir, a record
// to a line as fmt's %v gives it, with nothing escaped. It makes dir if need be, on a file system that
// has hard links.
//
// A file appears whole and once, and an empty batch writes none. Its name is the batch's time in UTC,
// a number that counts the output's files, and the output's name, so names sort by time:
// 20260102T150405.000Z-00000001-counts.txt. Finished files may be moved or deleted. Whatever starts
// with a dot is the sink's own, and must stay.
func TextSink[T any](dir string) Sink[T] {
	return filesink.New[Commit](vfs.OS, dir, filesink.Text[T]())
}

// JSONSink is [TextSink] with a line of JSON for each record, in files that end in .jsonl. A record
// that encoding/json refuses, such as a NaN, ends the job, unless the output has another policy.
func JSONSink[T any](dir string) Sink[T] {
	return filesink.New[Commit](vfs.OS, dir, filesink.JSON[T]())
}
