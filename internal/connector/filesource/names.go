package filesource

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

const (
	numberPattern   = `\d{1,7}`
	yearLastPattern = `\d\d[-_.]?\d\d[-_.]?20\d\d`
	datePattern     = `(?:\d{4}[-_.]?\d\d[-_.]?\d\d[-_.:T\d]*Z?|` + yearLastPattern + `[-_.\d]*|\d{4}[-_.]\d\d(?:[-_.]\d+)?)`
)

var (
	yearLast = regexp.MustCompile(`^` + yearLastPattern + `(?:$|[-_.])`)
	// What comes after the whole name, as in app.log.1, and before the extension, as in app.1.log. That
	// leaves out app-1.log, which is more often the log of another process.
	suffixStamp = regexp.MustCompile(`^[-_.](?:` + numberPattern + `|` + datePattern + `)$`)
	infixStamp  = regexp.MustCompile(`^(?:\.` + numberPattern + `|[-_.]` + datePattern + `)$`)
)

// stampIn returns the number or date by which name is a rotated file of the log named base, or "". It
// knows app.log.1, app.log-20260102, app.1.log and app-2026-01-02.log.
func stampIn(name, base string) string {
	rest, ok := strings.CutPrefix(name, base)
	if ok && suffixStamp.MatchString(rest) {
		return rest[1:]
	}
	extension := filepath.Ext(base)
	rest, begins := strings.CutPrefix(name, strings.TrimSuffix(base, extension))
	rest, ends := strings.CutSuffix(rest, extension)
	if begins && ends && infixStamp.MatchString(rest) {
		return rest[1:]
	}
	return ""
}

// basesOf returns the names of the logs of which name would be a rotated file, the shortest first.
func basesOf(name string) (bases []string) {
	for i := 1; i < len(name); i++ {
		if !strings.ContainsRune("-_.", rune(name[i])) {
			continue
		}
		for _, base := range []string{name[:i], name[:i] + filepath.Ext(name)} {
			if stampIn(name, base) != "" {
				bases = append(bases, base)
			}
		}
	}
	return bases
}

// home returns the directory in which the log at path is rotated, and its name there. If path is a
// link, that is where the link leads, even while no file is there.
func home(path string) (dir, base string) {
	const mostLinks = 40
	dir, base = filepath.Dir(path), filepath.Base(path)
	for range mostLinks {
		target, err := os.Readlink(filepath.Join(dir, base))
		if err != nil {
			break
		}
		if !filepath.IsAbs(target) {
			actual, err := filepath.EvalSymlinks(dir) // so that .. means what it does to the system
			if err != nil {
				break
			}
			target = filepath.Join(actual, target)
		}
		dir, base = filepath.Dir(target), logName(filepath.Base(target), base)
	}
	return dir, base
}

// logName returns the name of the log to which a link's target belongs. It is not the target's own if
// the link moves from one numbered or dated file to the next.
func logName(target, link string) string {
	if stampIn(target, link) != "" {
		return link
	}
	for _, base := range basesOf(target) {
		if (generation{stamp: stampIn(target, base)}).index() < 0 {
			return base
		}
	}
	return target
}
