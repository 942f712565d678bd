package lines

import (
	"bufio"
	"strings"
	"testing"
)

func BenchmarkRead(b *testing.B) {
	for _, ending := range []struct{ name, bytes string }{{"lf", "\n"}, {"crlf", "\r\n"}} {
		text := strings.Repeat(strings.Repeat("word ", 16)+ending.bytes, 200_000)
		run := func(name string, read func()) {
			b.Run(ending.name+"/"+name, func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					read()
				}
			})
		}
		run("Reader", func() {
			r := NewReader(strings.NewReader(text), Options{})
			for err := error(nil); err == nil; {
				_, err = r.Next(256 << 10)
			}
		})
		run("bufio.Scanner", func() {
			var line string
			for s := bufio.NewScanner(strings.NewReader(text)); s.Scan(); {
				line = s.Text()
			}
			sink = line
		})
	}
}

var sink string
