package mqtt

import (
	"math"
	"strings"
	"unicode/utf8"
)

func isText(s string) bool {
	return len(s) <= math.MaxUint16 && utf8.ValidString(s) && !strings.ContainsRune(s, 0)
}

// unshared returns the filter within a shared subscription, $share/GROUP/FILTER, or else the filter itself.
func unshared(filter string) string {
	if rest, shared := strings.CutPrefix(filter, "$share/"); shared {
		_, filter, _ = strings.Cut(rest, "/")
	}
	return filter
}

func isFilter(filter string) bool {
	levels := strings.Split(unshared(filter), "/")
	for i, level := range levels {
		wildcard := level == "+" || level == "#" && i == len(levels)-1
		if !wildcard && strings.ContainsAny(level, "+#") {
			return false
		}
	}
	return unshared(filter) != "" && isText(filter)
}

// matches reports whether a subscription to filter may bring a message of the topic.
func matches(filter, topic string) bool {
	if strings.HasPrefix(filter, "$") && !strings.HasPrefix(filter, "$share/") {
		return true // a broker's own prefix, such as $queue, may stand for other topics
	}
	more := true // the topic has another level
	for want := range strings.SplitSeq(unshared(filter), "/") {
		if want == "#" {
			return true
		}
		if !more {
			return false
		}
		var level string
		level, topic, more = strings.Cut(topic, "/")
		if want != "+" && want != level {
			return false
		}
	}
	return !more
}
