// Package zstd adds Zstandard compression. Importing it is enough for every reader of text files to
// read zstd: those of packages dstream and lake, and rdd.TextFile. To write it, use [Compress].
package zstd

import (
	"io"

	"github.com/klauspost/compress/zstd"

	"github.com/millrace/millrace/dstream/lake"
	"github.com/millrace/millrace/internal/unpack"
)

// With a concurrency of 1, neither side starts a goroutine, so a decoder needs no closing.

func init() {
	unpack.RegisterZstd(func(r io.Reader) (io.Reader, error) { return zstd.NewReader(r, zstd.WithDecoderConcurrency(1)) })
}

// Compress returns format, a text format, with its files compressed by zstd.
func Compress[T any](format lake.Format[T]) lake.Format[T] {
	return lake.Compress(format, ".zst", func(w io.Writer) (io.WriteCloser, error) {
		return zstd.NewWriter(w, zstd.WithEncoderConcurrency(1))
	})
}
