package dstream

import "github.com/millrace/millrace/internal/split"

// AppendFields appends to dst what strings.Fields(s) returns, without allocating. It fits [FlatMapAppend].
func AppendFields(dst []string, s string) []string { return split.Fields(dst, s) }

// AppendSplit returns a function for [FlatMapAppend] that cuts a string at each sep, as strings.Split does.
func AppendSplit(sep byte) func(dst []string, s string) []string {
	return func(dst []string, s string) []string { return split.On(dst, s, sep) }
}
