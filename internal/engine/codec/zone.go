package codec

import (
	"encoding/binary"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// isFixed reports whether t's zone is one that [time.FixedZone] makes from its name and offset.
func isFixed(t time.Time) bool {
	abbreviation, _ := t.Zone()
	if abbreviation != t.Location().String() {
		return false
	}
	start, end := t.ZoneBounds()
	return start.IsZero() && end.IsZero()
}

// isInDatabase reports whether loading t's zone by its name gives the same zone, as far as t can tell.
func isInDatabase(t time.Time) bool {
	name := t.Location().String()
	if name == "" || name == localName {
		return false
	}
	loc, err := zoneSource{name: name}.load()
	return err == nil && (loc == t.Location() || periodOf(t) == periodOf(t.In(loc)))
}

// period is how a zone tells the time between two of its transitions.
type period struct {
	abbreviation string
	offset       int
	summer       bool
}

func periodOf(t time.Time) period {
	abbreviation, offset := t.Zone()
	return period{abbreviation, offset, t.IsDST()}
}

// zoneSource is a zone's name, and its rules if the database does not have them.
type zoneSource struct{ name, rules string }

type loadedZone struct {
	loc *time.Location
	err error
}

// loadedZones is emptied at maxLoadedZones, which is more than the database has.
var (
	loadedZones     sync.Map // zoneSource to loadedZone
	loadedZoneCount atomic.Int64
)

const maxLoadedZones = 1024

func (s zoneSource) load() (*time.Location, error) {
	cached, _ := loadedZones.Load(s)
	z, found := cached.(loadedZone)
	if found {
		return z.loc, z.err
	}
	if s.rules == "" {
		z.loc, z.err = time.LoadLocation(s.name)
	} else {
		z.loc, z.err = time.LoadLocationFromTZData(s.name, []byte(s.rules))
	}
	count := loadedZoneCount.Add(1)
	if count%maxLoadedZones == 0 {
		loadedZones.Clear()
	}
	loadedZones.Store(s, z)
	return z.loc, z.err
}

// ruleYears is how far the stored rules of a zone reach, before and after the stored time.
const ruleYears = 50

// rulesOf writes the transitions of t's zone around t as a TZif file (RFC 8536), since package time
// does not give back the file that it has loaded.
func rulesOf(t time.Time) []byte {
	at, until := t.AddDate(-ruleYears, 0, 0), t.AddDate(ruleYears, 0, 0)
	periods := []period{periodOf(at)} // the first is for the time before all transitions, and only for that
	var times, indexes []byte
	for last := periods[0]; at.Before(until); {
		_, end := at.ZoneBounds()
		if end.IsZero() {
			break
		}
		if !end.After(at) {
			end = at.Add(24 * time.Hour) // ZoneBounds ends a leap year a day early
		}
		at = end
		if periodOf(at) == last {
			continue
		}
		last = periodOf(at)
		if !slices.Contains(periods[1:], last) {
			periods = append(periods, last)
		}
		times = binary.BigEndian.AppendUint64(times, uint64(at.Unix()))
		indexes = append(indexes, byte(1+slices.Index(periods[1:], last)))
	}

	var types, abbreviations []byte
	for _, p := range periods {
		var summer byte
		if p.summer {
			summer = 1
		}
		types = append(binary.BigEndian.AppendUint32(types, uint32(p.offset)), summer, byte(len(abbreviations)))
		abbreviations = append(append(abbreviations, p.abbreviation...), 0)
	}
	// The part for readers of TZif version 1 has one type, UTC, and no transitions.
	return slices.Concat(tzifHeader(0, 1, 1), make([]byte, 7),
		tzifHeader(len(indexes), len(periods), len(abbreviations)), times, indexes, types, abbreviations, []byte("\n\n"))
}

func tzifHeader(transitions, types, characters int) []byte {
	header := []byte("TZif2" + strings.Repeat("\x00", 15+3*4)) // reserved, and three counts that are zero
	for _, count := range []int{transitions, types, characters} {
		header = binary.BigEndian.AppendUint32(header, uint32(count))
	}
	return header
}
