package kafka

import (
	"encoding/base64"
	"strconv"
	"strings"

	"github.com/millrace/millrace/dstream"
)

const positionVersion = 2

// position is a place in a partition. Checkpoints store it, so its fields are part of their format.
type position struct {
	TopicID string // as Kafka's tools print it; empty if the brokers gave none
	Offset  int64  // of the next record
	Records int64  // emitted so far, by which a replay knows whether it found them all
	// Initial is how many partitions the topic had when the job first read it. The others were added
	// since, so all their records are due.
	Initial int32

	// Version 1 had none of the fields below, so it reads as 0 here.
	Version int
	// Epoch is the leader epoch in which the offsets from EpochStart up to Offset were written, or
	// noEpoch. If nothing has been read yet, it is that of the leader that vouched for Offset.
	Epoch      int32
	EpochStart int64
	Since      int64 // what held for the topic, in Unix milliseconds; 0 for the oldest record
	End        int64 // the offset at which a bounded source stops, or noEnd
}

const (
	noEpoch = -1
	noEnd   = -1
)

// upgrade returns the position in the current version. since stands in for what version 1 did not keep.
func (at position) upgrade(since int64) (position, error) {
	switch {
	case at.Version > positionVersion:
		return at, permanentf("%w: a position has version %d, and this release reads %d", dstream.ErrNewerFormat, at.Version, positionVersion)
	case at.Version == 0:
		at.Version, at.Epoch, at.End, at.Since = positionVersion, noEpoch, noEnd, since
	}
	return at, nil
}

// movedTo returns the position at an offset that was not reached by reading.
func (at position) movedTo(offset int64, p partition) position {
	at.Offset, at.Epoch, at.EpochStart = offset, p.epoch, offset
	return at
}

func (at position) finished() bool { return at.End != noEnd && at.Offset >= at.End }

func formatID(id [16]byte) string {
	if id == [16]byte{} {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString(id[:])
}

// predates reports whether the position is known to be in an earlier topic of p's name.
func (at position) predates(p partition) bool {
	id := formatID(p.id)
	return at.TopicID != id && at.TopicID != "" && id != ""
}

// parseName undoes [partition.String].
func parseName(name string) (topic string, number int32) {
	at := strings.LastIndexByte(name, '-')
	n, _ := strconv.ParseInt(name[at+1:], 10, 32) // the name is the source's own
	return name[:max(at, 0)], int32(n)
}
