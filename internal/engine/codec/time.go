package codec

import (
	"fmt"
	"time"
)

// A time in UTC is stored as its instant, and any other as the array [instant, zone].
//
//	instant = tag 0 and RFC 3339 text, or where that cannot hold it, [Unix seconds, nanoseconds, offset]
//	zone    = "Local" | a name in the time zone database | [name] of a fixed zone | [name, TZif bytes]
//
// Format version 1 stored the instant alone, whatever the zone.
const (
	headZonedTime = majorArray | 2
	localName     = "Local"
)

func appendTime(dst []byte, t time.Time) []byte {
	loc := t.Location()
	if loc == time.UTC {
		return appendInstant(dst, t)
	}
	dst = appendInstant(append(dst, headZonedTime), t)
	switch {
	case loc == time.Local:
		return appendText(dst, localName)
	case isFixed(t):
		return appendText(append(dst, majorArray|1), loc.String())
	case isInDatabase(t):
		return appendText(dst, loc.String())
	default:
		return appendBytes(appendText(append(dst, majorArray|2), loc.String()), rulesOf(t))
	}
}

func appendInstant(dst []byte, t time.Time) []byte {
	var scratch [len(time.RFC3339Nano)]byte
	text, err := t.AppendText(scratch[:0])
	if err == nil && offsetOf(t)%60 == 0 {
		return append(appendHead(append(dst, headTimeText), majorText, uint64(len(text))), text...)
	}
	dst = appendInt(appendHead(dst, majorArray, 3), t.Unix())
	return appendInt(appendInt(dst, int64(t.Nanosecond())), int64(offsetOf(t)))
}

func offsetOf(t time.Time) int {
	_, offset := t.Zone()
	return offset
}

func (d *decoder) time() time.Time {
	zoned := d.accept(headZonedTime)
	t := d.instant()
	if zoned {
		return t.In(d.zone(t))
	}
	return t
}

func (d *decoder) instant() (t time.Time) {
	if d.accept(headTimeText) {
		if err := t.UnmarshalText(d.view(majorText)); err != nil {
			d.fail(err)
		}
		return t
	}
	d.sameLength(d.length(majorArray), 3)
	seconds, nanos, offset := d.signed(64), d.signed(32), d.signed(32)
	if offset == 0 {
		return time.Unix(seconds, nanos).UTC()
	}
	return time.Unix(seconds, nanos).In(time.FixedZone("", int(offset)))
}

// zone reads the zone of the instant t.
func (d *decoder) zone(t time.Time) *time.Location {
	if d.accept(majorArray | 1) {
		return time.FixedZone(string(d.view(majorText)), offsetOf(t))
	}
	hasRules := d.accept(majorArray | 2)
	name := d.view(majorText)
	if hasRules {
		return d.load(zoneSource{string(name), string(d.view(majorBytes))})
	}
	if string(name) != localName {
		return d.load(zoneSource{name: string(name)})
	}
	if offsetOf(t.Local()) != offsetOf(t) {
		return time.FixedZone("", offsetOf(t)) // the writer's machine was in another zone
	}
	return time.Local
}

func (d *decoder) load(source zoneSource) *time.Location {
	if d.err != nil {
		return time.UTC
	}
	loc, err := source.load()
	if err != nil {
		d.fail(fmt.Errorf("a time is in the zone %q: %w; install the time zone database, or import time/tzdata", source.name, err))
		return time.UTC
	}
	return loc
}
