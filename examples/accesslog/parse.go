package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
)

const timeLayout = "02/Jan/2006:15:04:05 -0700"

// request is what a line of the log says.
type request struct {
	time   time.Time
	path   string // as logged, without its query
	status int
	bytes  uint64 // of the response; 0 for "-"
}

func (r request) String() string {
	return fmt.Sprintf("%.200q at %s", r.path, r.time.Format(timeLayout))
}

// parse reads a line in the combined format. The last two fields may be missing, or more may follow them.
//
//	address - user [time] "method target protocol" status bytes "referer" "agent"
func parse(line string) (r request, err error) {
	head, rest, found := strings.Cut(line, `] "`)
	open := strings.LastIndexByte(head, '[')
	if !found || open < 0 {
		return r, errors.New(`no [time] "request", as nginx's combined format has`)
	}
	r.time, err = time.ParseInLocation(timeLayout, head[open+1:], time.UTC)
	if err != nil {
		return r, fmt.Errorf("the time is not like %s", timeLayout)
	}
	first, rest, found := cutQuoted(rest)
	if !found {
		return r, errors.New("the request has no closing quote")
	}
	r.path, err = pathOf(first)
	if err != nil {
		return r, err
	}
	status, rest, _ := strings.Cut(strings.TrimSpace(rest), " ")
	r.status, err = strconv.Atoi(status)
	if err != nil || len(status) != 3 || r.status < 0 {
		return r, errors.New("the status is not three digits")
	}
	size, rest, _ := strings.Cut(rest, " ")
	r.bytes, err = strconv.ParseUint(size, 10, 64)
	if err != nil && size != "-" {
		return r, errors.New("the size is not a number")
	}
	if rest != "" && !startsWithTwoQuoted(rest) {
		return r, errors.New(`no "referer" "agent" after the size`)
	}
	return r, nil
}

// pathOf returns the path in the first line of a request.
func pathOf(first string) (string, error) {
	_, target, _ := strings.Cut(first, " ")
	if end := strings.LastIndex(target, " HTTP/"); end >= 0 {
		target = target[:end]
	} else if !strings.HasPrefix(target, "/") { // HTTP/0.9 names no protocol
		target = ""
	}
	path, _, _ := strings.Cut(target, "?")
	if path == "" || strings.ContainsFunc(path, unicode.IsControl) { // nginx escapes those, and a tab would add a column
		return "", errors.New("the request is not a method, a path and a protocol")
	}
	return path, nil
}

func startsWithTwoQuoted(s string) bool {
	s, opened := strings.CutPrefix(s, `"`)
	_, s, _ = cutQuoted(s)
	s, reopened := strings.CutPrefix(s, ` "`)
	_, _, closed := cutQuoted(s)
	return opened && reopened && closed
}

// cutQuoted cuts s at the first quote that no backslash escapes.
func cutQuoted(s string) (inside, rest string, found bool) {
	for i := 0; i < len(s); i++ {
		switch s[i] {
		case '\\':
			i++
		case '"':
			return s[:i], s[i+1:], true
		}
	}
	return "", "", false
}
