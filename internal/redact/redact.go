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
	// A password that was never escaped may hold any of "/?#@", so the match runs to the last "@".
	urlPassword = regexp.MustCompile(`(://[^\s:/@"]*:)[^\s"]*@`)
	// A user with no password is often a token.
	urlUser = regexp.MustCompile(`(://)[^\s:/?@"]+@`)
	// user:password@host without a scheme, as in MySQL's DSNs.
	barePassword = regexp.MustCompile(`([\w.-]:)[^\s"/][^\s"]*(@[\w(\[/])`)
	setting      = regexp.MustCompile(`(?i)(` +
		`[\w.-]*(?:password|passwd|passphrase|pwd|secret|token|credentials?|signature|(?:api|access|account|private|secret)[_-]?key(?:[_-]?id)?) ?= ?` +
		`|[?&;](?:key|sig|pass|auth|authorization|jwt|code)=` +
		`)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|\{[^}]*\}|[^\s&"]+)`)
)

// Text returns s with [Mask] in place of each credential.
func Text(s string) string {
	if strings.Contains(s, "=") {
		s = setting.ReplaceAllString(s, "${1}"+Mask)
	}
	if strings.Contains(s, "@") {
		s = urlUser.ReplaceAllString(s, "${1}"+Mask+"@")
		s = urlPassword.ReplaceAllString(s, "${1}"+Mask+"@")
		s = barePassword.ReplaceAllString(s, "${1}"+Mask+"${2}")
	}
	return s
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
