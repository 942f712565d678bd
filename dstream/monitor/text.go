package monitor

import (
	"slices"
	"strings"
	"time"
)

// round keeps three digits, and whole seconds from 100 on.
func round(d time.Duration) time.Duration {
	unit := time.Microsecond
	for unit < time.Second && d >= 1000*unit {
		unit *= 10
	}
	return d.Round(unit)
}

// These are how many bytes of an error's text are kept, and how many the verdict has.
const (
	maxError = 4 << 10
	maxBrief = 480
)

func errorText(err error) string {
	if err == nil {
		return ""
	}
	// Of a stack, it is the top that matters.
	message, stack := cutStack(err.Error())
	message = shorten(message, maxError-min(len(stack), maxError/2))
	if room := maxError - len(message); len(stack) > room {
		stack = strings.ToValidUTF8(stack[:room], "") + "…"
	}
	return message + stack
}

// brief returns an error as one line. Clients put the cause on a later line, and repeat it for each address.
func brief(err error) string {
	if err == nil {
		return ""
	}
	message, _ := cutStack(err.Error())
	var lines []string
	for line := range strings.Lines(shorten(message, maxError)) {
		if line = strings.TrimSpace(line); line != "" && !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return shorten(strings.Join(lines, " "), maxBrief)
}

func cutStack(text string) (message, stack string) {
	message, _, _ = strings.Cut(text, "\n\ngoroutine ")
	return message, text[len(message):]
}

// shorten takes out the middle of a text that is over limit, since an error ends with its cause.
func shorten(text string, limit int) string {
	const gap = " … "
	if len(text) <= limit {
		return text
	}
	half := (limit - len(gap)) / 2
	return strings.ToValidUTF8(text[:half], "") + gap + strings.ToValidUTF8(text[len(text)-half:], "")
}
