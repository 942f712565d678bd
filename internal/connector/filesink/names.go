package filesink

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// The names of one output, where N is a commit's number:
//
//	TIME-N-LABEL.txt               a finished batch
//	.staged.LABEL.N.RANDOM         a batch on its way
//	.commits.LABEL/_commit.N       a marker
//	.commits.LABEL/_draft.N.RANDOM a marker on its way
const (
	stagedPrefix = ".staged."
	ledgerPrefix = ".commits."
	markerPrefix = "_commit."
	draftPrefix  = "_draft."
)

func visibleName(label string, number uint64, t time.Time, extension string) string {
	return fmt.Sprintf("%s-%08d-%s%s", t.UTC().Format("20060102T150405.000Z"), number, label, extension)
}

func stagedName(label string, number uint64, random string) string {
	return fmt.Sprintf("%s%s.%d.%s", stagedPrefix, label, number, random)
}

func markerName(number uint64) string { return fmt.Sprintf("%s%d", markerPrefix, number) }

func draftName(number uint64, random string) string {
	return fmt.Sprintf("%s%d.%s", draftPrefix, number, random)
}

// numberAfter returns the number that follows prefix in name.
func numberAfter(prefix, name string) (uint64, bool) {
	rest, ok := strings.CutPrefix(name, prefix)
	if !ok {
		return 0, false
	}
	digits, _, _ := strings.Cut(rest, ".")
	number, err := strconv.ParseUint(digits, 10, 64)
	return number, err == nil
}

// label spells an output's name so that every file system takes it as part of one name.
func label(output string) string {
	const longest = 100
	var spelled strings.Builder
	for _, b := range []byte(output) {
		if 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9' || b == '-' || b == '_' {
			spelled.WriteByte(b)
		} else {
			fmt.Fprintf(&spelled, "%%%02X", b)
		}
	}
	if spelled.Len() <= longest {
		return spelled.String()
	}
	sum := sha256.Sum256([]byte(output))
	return fmt.Sprintf("%s+%x", spelled.String()[:longest], sum[:8])
}

// isPlain reports whether name is a file's own name, and no path.
func isPlain(name string) bool { return filepath.IsLocal(name) && filepath.Base(name) == name }
