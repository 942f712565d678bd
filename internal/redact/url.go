package redact

import (
	"regexp"
	"strconv"
	"strings"
)

// A password that was never escaped may hold any character, so a URL cannot be parsed to find it. What follows
// "://name:" is taken for a password unless it looks like a port.
var (
	urlName = regexp.MustCompile(`://[^\s:/?#"\[]*:`)
	// A port, perhaps more hosts, and then a path or a query.
	portAndMore = regexp.MustCompile(`^(\d+)(?:,[\w.-]+(?::\d+)?)*(?:/|\?[\w.-]+=)`)
	// After an "@", a host that is unlikely to be part of a password, and then a path or a query.
	hostAndMore = regexp.MustCompile(`^(?:[\w-]+(?:\.[\w-]+)+(?::\d+)?|[\w-]+:\d+|localhost)[/?]`)
	inQuotes    = regexp.MustCompile(`^(?:[^"\\\n]|\\.)*`)
	inWord      = regexp.MustCompile(`^\S*`)
	nextInList  = regexp.MustCompile(`[,;]\w+://`)

	// Package url quotes the part of a URL that it cannot parse.
	parseFailure = regexp.MustCompile(`parse \\*"|invalid port `)
	quotedPort   = regexp.MustCompile(`(invalid port \\*").*?(\\*" after host)`)
	quotedEscape = regexp.MustCompile(`(invalid URL escape \\*")%(?:[^"\\]|\\.){0,2}?(\\*")`)
)

// maskURLs masks the passwords in URLs, and the pieces of them that an error repeats.
func maskURLs(s string) string {
	if !strings.Contains(s, "://") && !strings.Contains(s, "invalid port ") {
		return s
	}
	var out strings.Builder
	done, unparsed := 0, parseFailure.MatchString(s)
	for _, at := range urlName.FindAllStringIndex(s, -1) {
		if at[0] < done {
			continue
		}
		quoted := strings.HasSuffix(strings.TrimRightFunc(s[:at[0]], inScheme), `"`)
		if length := passwordLength(s[at[1]:], quoted, unparsed); length > 0 {
			out.WriteString(s[done:at[1]] + Mask)
			done = at[1] + length
		}
	}
	if done > 0 {
		s = quotedEscape.ReplaceAllString(out.String()+s[done:], "${1}"+Mask+"${2}")
	}
	if unparsed {
		s = quotedPort.ReplaceAllString(s, "${1}"+Mask+"${2}")
	}
	return s
}

func inScheme(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '+' || r == '-' || r == '.'
}

// passwordLength returns how much of the text after "://name:" is a password. quoted says that the URL began
// with a quote, and unparsed that package url has refused one.
func passwordLength(text string, quoted, unparsed bool) int {
	rest := inWord.FindString(text)
	if quoted {
		rest = inQuotes.FindString(text)
	}
	if next := nextInList.FindStringIndex(rest); next != nil {
		rest = rest[:next[0]]
	}
	switch {
	case rest == "" || beginsWithPort(rest):
		return 0
	case strings.Contains(rest, "@"):
		return endOfPassword(rest)
	case strings.Trim(rest, `0123456789.,:;)'\`+"`") == "": // a port, and the sentence goes on
		return 0
	case quoted && unparsed: // package url drops all from a "#" on
		return len(rest)
	}
	line, _, _ := strings.Cut(text, "\n") // the password has a space or a quote, or there is none
	if at := strings.Index(line, "@"); at >= 0 && !strings.Contains(line[:at], "://") {
		return at + endOfPassword(inWord.FindString(line[at:]))
	}
	return 0
}

func beginsWithPort(text string) bool {
	match := portAndMore.FindStringSubmatch(text)
	if match == nil {
		return false
	}
	_, err := strconv.ParseUint(match[1], 10, 16)
	return err == nil
}

// endOfPassword returns the place of the first "@" that a likely host follows, or else of the last.
func endOfPassword(text string) (end int) {
	for i := range len(text) {
		if text[i] != '@' {
			continue
		}
		end = i
		if hostAndMore.MatchString(text[i+1:]) {
			break
		}
	}
	return end
}
