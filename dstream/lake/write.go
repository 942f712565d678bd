package lake

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/millrace/millrace/dstream"
)

const (
	defaultRollSize = 128 << 20
	// A file is built in memory, may reach twice its RollSize, and must fit one request to S3.
	largestRollSize = 2 << 30
)

// Output says what [Write] writes. A mistake in it is reported by the job's Start.
type Output[T any] struct {
	Place  Place
	Format Format[T]
	// Partition puts each row in a folder for each of these, one inside the other. By default all files
	// lie at the place's root.
	Partition []Partition[T]
	// All workers finish their open files when batch time reaches a multiple of RollAge, by default a minute.
	// A worker does so sooner if its largest has RollSize bytes before compression, by default 128 MiB and
	// at most 2 GiB.
	RollAge  time.Duration
	RollSize int64
	// MarkComplete puts an empty file _SUCCESS in a partition once the watermark has passed its end and
	// all its files are in place. It needs [ByDay] or [ByHour], and rows from package eventtime.
	MarkComplete bool
}

// Write writes each row of s to a file once, across crashes too if the job has a checkpoint. A file
// gathers the rows of many batches, also across a restart, and appears whole. A clean stop finishes the
// open files.
//
// Each worker writes its own files, and the leader only renames them. The folder _staging is the
// sink's own, and must stay.
func Write[T any](s *dstream.DStream[T], out Output[T]) *dstream.Output {
	return dstream.WriteInTwoPhases(s, newSink(out))
}

// sink is the dstream.TwoPhaseSink of [Write]. All that it knows is in its tickets and its place.
type sink[T any] struct {
	store
	format     Format[T]
	partitions []Partition[T]
}

// store is the part of a sink that does not depend on the type of the rows.
type store struct {
	place     Place
	assembler assembler
	rollAge   time.Duration
	rollSize  int64
	marks     bool
}

func newSink[T any](out Output[T]) *sink[T] {
	return &sink[T]{format: out.Format, partitions: slices.Clone(out.Partition), store: store{
		place: out.Place, assembler: out.Format, marks: out.MarkComplete,
		rollAge: cmp.Or(out.RollAge, time.Minute), rollSize: cmp.Or(out.RollSize, defaultRollSize),
	}}
}

func (s *sink[T]) Validate() error {
	var keys []string
	timed := false
	for _, p := range s.partitions {
		if p.text == nil && p.time == nil {
			return errors.New("a Partition has no function; make it with By, ByDay or ByHour")
		}
		keys, timed = append(keys, p.keys...), timed || p.time != nil
	}
	switch {
	case s.rollAge < 0:
		return fmt.Errorf("the RollAge is %v; use a positive duration", s.rollAge)
	case s.rollSize < 0 || s.rollSize > largestRollSize:
		return fmt.Errorf("the RollSize is %d; use a positive number of bytes, up to 2 GiB", s.rollSize)
	case s.marks && !timed:
		return errors.New("no partition has an end for MarkComplete to wait for; add ByDay or ByHour")
	}
	return errors.Join(checkKeys(keys), validate(s.place, s.format))
}
