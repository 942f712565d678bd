package dstream

import "github.com/millrace/millrace/internal/operator/source"

// SocketText connects to a TCP server at address, as "host:port", and reads lines from it. LF, CRLF
// and CR all end a line, a UTF-8 byte order mark at the start of a connection is dropped, and other
// bytes stay as they came. If the server is not there or closes, the source logs that, keeps what it
// has read, and connects again with backoff.
//
// A socket cannot acknowledge, so lines that were sent and not yet logged are lost in a crash.
func SocketText(c *Context, address string, options ...SourceOption) *DStream[string] {
	return wrap[string](source.Socket(c.builder(), address, settingsOf(options)))
}
