package journal

import (
	"crypto/rand"
	"fmt"
	"regexp"
	"strconv"
)

var (
	segmentPattern = regexp.MustCompile(`^log-(0\d{19})$`)
	blocksPattern  = regexp.MustCompile(`^blocks-(\d{1,18})-(\d{1,9})-[0-9a-f]{24}$`)
	statePattern   = regexp.MustCompile(`^state-(\d{1,18})-[0-9a-f]{24}$`)
)

func segmentName(number uint64) string { return fmt.Sprintf("log-%020d", number) }

func newBlocksName(epoch int64, count int) string {
	return fmt.Sprintf("blocks-%d-%d-%x", epoch, count, randomID())
}

func newStateName(epoch int64) string { return fmt.Sprintf("state-%d-%x", epoch, randomID()) }

func randomID() []byte {
	id := make([]byte, 12)
	_, _ = rand.Read(id) // documented never to fail
	return id
}

type kind int

const (
	foreignKind kind = iota // not ours: never read, never deleted
	segmentKind
	blocksKind
	stateKind
	answersKind
)

// parsedName is what a file's name says about it.
type parsedName struct {
	kind   kind
	number uint64 // of a segment
	epoch  int64  // of a block or state file
	blocks int    // in a block file
}

func parseName(name string) parsedName {
	if match := segmentPattern.FindStringSubmatch(name); match != nil {
		return parsedName{kind: segmentKind, number: digits(match[1])}
	}
	if match := blocksPattern.FindStringSubmatch(name); match != nil {
		return parsedName{kind: blocksKind, epoch: int64(digits(match[1])), blocks: int(digits(match[2]))}
	}
	if match := statePattern.FindStringSubmatch(name); match != nil {
		return parsedName{kind: stateKind, epoch: int64(digits(match[1]))}
	}
	if _, ok := answersTime(name); ok {
		return parsedName{kind: answersKind}
	}
	return parsedName{}
}

func digits(text string) uint64 {
	n, _ := strconv.ParseUint(text, 10, 64) // the patterns admit only numbers that fit
	return n
}

// newestSegment returns the highest segment number among names, or 0.
func newestSegment(names []string) (newest uint64) {
	for _, name := range names {
		newest = max(newest, parseName(name).number)
	}
	return newest
}
