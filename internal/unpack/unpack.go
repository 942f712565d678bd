// Package unpack gives the text in a file, whether it is plain or compressed, and refuses by name the
// formats that hold no text which it can read. Every reader of text files goes through [Open], so
// that all of them take the same files.
package unpack

import (
	"bufio"
	"compress/bzip2"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"
)

// HeadSize is how many of a file's first bytes tell its format.
const HeadSize = 512

var (
	// ErrDamaged says that a file is not what its first bytes or its name say.
	ErrDamaged = errors.New("it is damaged, cut short or not")
	// ErrUnsupported says that a file has a known format which is not read.
	ErrUnsupported = errors.New("which is not read as text")
)

type format struct {
	name       string
	extensions []string
	offset     int
	magic      *regexp.Regexp // over the bytes from offset, in hexadecimal
	open       func(io.Reader) (io.Reader, error)
	remedy     string // if open is nil
}

const (
	repack  = "unpack it, or compress it with gzip"
	extract = "extract its files"
)

var zstd = &format{
	name: "zstd", extensions: []string{".zst", ".zstd"}, magic: magic("28b52ffd|5.2a4d18"),
	remedy: `import _ "github.com/millrace/millrace/dstream/lake/zstd" to change that`,
}

var formats = []*format{
	{name: "gzip", extensions: []string{".gz", ".tgz"}, magic: magic("1f8b"), open: func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) }},
	{name: "bzip2", extensions: []string{".bz2"}, magic: magic("425a683.(314159265359|177245385090)"), open: func(r io.Reader) (io.Reader, error) { return bzip2.NewReader(r), nil }},
	zstd,
	{name: "xz", extensions: []string{".xz"}, magic: magic("fd377a585a00"), remedy: repack},
	{name: "lzma", extensions: []string{".lzma"}, magic: magic("5d0000"), remedy: repack},
	{name: "lz4", extensions: []string{".lz4"}, magic: magic("04224d18|02214c18"), remedy: repack},
	{name: "lzop", extensions: []string{".lzo"}, magic: magic("894c5a4f"), remedy: repack},
	{name: "snappy", extensions: []string{".sz", ".snappy"}, magic: magic("ff060000734e61507059"), remedy: repack},
	{name: "Unix compress", magic: magic("1f9d"), remedy: repack},
	{name: "zip", extensions: []string{".zip"}, magic: magic("504b(0304|0506|0708)"), remedy: extract + ", or save a workbook as CSV"},
	{name: "7z", extensions: []string{".7z"}, magic: magic("377abcaf271c"), remedy: extract},
	{name: "rar", extensions: []string{".rar"}, magic: magic("526172211a07"), remedy: extract},
	{name: "tar", extensions: []string{".tar"}, offset: 257, magic: magic("7573746172(003030|202000)"), remedy: extract},
	{name: "Parquet", magic: magic("5041523115"), remedy: "read it with lake.Read and parquet.Format"},
	{name: "Avro", magic: magic("4f626a01"), remedy: "convert it to JSON lines"},
}

func magic(pattern string) *regexp.Regexp { return regexp.MustCompile("^(?:" + pattern + ")") }

// RegisterZstd makes zstd readable. It is for the init function of the package that links the
// decoder, which is too large for every program to carry.
func RegisterZstd(open func(io.Reader) (io.Reader, error)) { zstd.open = open }

func byContent(head []byte) *format {
	const longestMagic = 10
	start := fmt.Sprintf("%x", head[:min(len(head), longestMagic)])
	for _, f := range formats {
		digits := start
		if f.offset > 0 {
			digits = fmt.Sprintf("%x", head[min(len(head), f.offset):min(len(head), f.offset+longestMagic)])
		}
		if f.magic.MatchString(digits) {
			return f
		}
	}
	return nil
}

func byName(name string) *format {
	extension := strings.ToLower(path.Ext(name))
	for _, f := range formats {
		if slices.Contains(f.extensions, extension) {
			return f
		}
	}
	return nil
}

// Extension returns the ending of name that says that the file is compressed or an archive, or "".
func Extension(name string) string {
	if byName(name) == nil {
		return ""
	}
	return path.Ext(name)
}

// IsPlain reports whether a file with that name and those first bytes is read as it is.
func IsPlain(name string, head []byte) bool {
	return len(head) == 0 || byContent(head) == nil && byName(name) == nil
}

// Open returns the text of a file. The content decides the format; the name only keeps a compressed
// file that is damaged or half written from passing for text. Errors, also those of the result, wrap
// [ErrDamaged] or [ErrUnsupported] unless they are file's own.
func Open(name string, file io.Reader) (io.Reader, error) {
	source := &watched{Reader: file}
	in := bufio.NewReaderSize(source, 32<<10)
	head, err := in.Peek(HeadSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if IsPlain(name, head) {
		return in, nil
	}
	f := byContent(head)
	switch {
	case f == nil:
		return nil, fmt.Errorf("%w %s", ErrDamaged, byName(name).name)
	case f.open == nil:
		return nil, fmt.Errorf("it is %s, %w; %s", f.name, ErrUnsupported, f.remedy)
	}
	d := &decoded{format: f, source: source}
	d.text, err = f.open(in)
	if err != nil {
		return nil, d.explain(err)
	}
	text := bufio.NewReaderSize(d, HeadSize)
	head, _ = text.Peek(HeadSize) // a failure comes again, after the text before it
	if inner := byContent(head); inner != nil {
		return nil, fmt.Errorf("it is %s inside %s, %w; unpack it", inner.name, f.name, ErrUnsupported)
	}
	return text, nil
}

// watched remembers a failure to read, which a decoder may hide.
type watched struct {
	io.Reader
	failure error
}

func (w *watched) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		w.failure = err
	}
	return n, err
}

// decoded tells the failures of the disk from those of the content. Its errors are final.
type decoded struct {
	format *format
	source *watched
	text   io.Reader
	err    error
}

func (d *decoded) Read(p []byte) (n int, err error) {
	if d.err != nil {
		return 0, d.err
	}
	n, d.err = d.text.Read(p)
	if d.err != nil && d.err != io.EOF { //nolint:errorlint // only a bare EOF is a clean end
		d.err = d.explain(d.err)
	}
	return n, d.err
}

func (d *decoded) explain(err error) error {
	if d.source.failure != nil {
		return d.source.failure
	}
	return fmt.Errorf("%w %s (%s)", ErrDamaged, d.format.name, err.Error())
}
