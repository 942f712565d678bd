// Package redact takes credentials out of text, errors and logs.
//
// It knows them by their form: the user part of a URL or DSN, and the value of a setting or query
// parameter whose name suggests a secret. A secret in a URL's path has no such form, and stays.
package redact

import (
	"regexp"
	"strings"
)

// Mask stands where a credential was.
const Mask = "xxxxx"

var (
	// A user with no password is often a token.
	urlUser = regexp.MustCompile(`(://)[^\s:/?@"]+@`)
	// user:password@host without a scheme, as in MySQL's DSNs.
	barePassword = regexp.MustCompile(`([\w.-]+:)([^/\\].*)(@[\w(\[/])`)
	// Before MySQL's name of a protocol, the password may have spaces too.
	spacedPassword = regexp.MustCompile(`([\w.-]+:)\S+(?: [^\s:]*)+(@(?:tcp[46]?|unix)\()`)
	word           = regexp.MustCompile(`[^\s"]+`)
	setting        = regexp.MustCompile(`(?i)(` +
		`[\w.-]*(?:password|passwd|passphrase|pwd|secret|token|credentials?|signature|(?:api|access|account|private|secret)[_-]?key(?:[_-]?id)?) ?= ?` +
		`|[?&;](?:key|sig|pass|auth|authorization|jwt|code)=` +
		`)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|\{[^}]*\}|[^\s&"]+)`)
)

// Text returns s with [Mask] in place of each credential.
func Text(s string) string {
	s = maskURLs(s)
	if strings.Contains(s, "=") {
		s = setting.ReplaceAllString(s, "${1}"+Mask)
	}
	if strings.Contains(s, "@") {
		s = urlUser.ReplaceAllString(s, "${1}"+Mask+"@")
		s = spacedPassword.ReplaceAllString(s, "${1}"+Mask+"${2}")
		s = word.ReplaceAllStringFunc(s, maskDSN)
	}
	return s
}

// maskDSN masks the password in a word such as user:password@host. It leaves a URL to maskURLs.
func maskDSN(word string) string {
	head, _, _ := strings.Cut(word, "://")
	at := barePassword.FindStringSubmatchIndex(head)
	if at == nil {
		return word
	}
	name, password := head[at[2]:at[3]], head[at[4]:at[5]]
	if name == "mailto:" || beginsWithPort(password) {
		return word
	}
	return word[:at[4]] + Mask + word[at[5]:]
}

// Error returns err if its text holds no credential, and otherwise an error that wraps it and masks them.
func Error(err error) error {
	if err == nil {
		return nil
	}
	text := err.Error()
	if clean := Text(text); clean != text {
		return &masked{clean, err}
	}
	return err
}

type masked struct {
	text  string
	cause error
}

func (m *masked) Error() string { return m.text }
func (m *masked) Unwrap() error { return m.cause }
