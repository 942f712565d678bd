package lines

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/millrace/millrace/internal/testing/seeded"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// writes yields one string per Read at most. An empty string is an io.EOF that later ones follow.
type writes []string

func (w *writes) Read(p []byte) (int, error) {
	if len(*w) == 0 {
		return 0, io.EOF
	}
	n := copy(p, (*w)[0])
	(*w)[0] = (*w)[0][n:]
	if (*w)[0] == "" {
		*w = (*w)[1:]
	}
	if n == 0 {
		return 0, io.EOF
	}
	return n, nil
}

// drain joins the runs only at the end, so that it shows any that was overwritten.
func drain(r *Reader, want int) (string, error) {
	var runs []string
	for {
		run, err := r.Next(want)
		if err != nil {
			return strings.Join(runs, ""), err
		}
		runs = append(runs, run)
	}
}

func TestLineEndingsAndMarks(t *testing.T) {
	for name, c := range map[string]struct {
		in   writes
		opts Options
		want string
	}{
		"crlf":              {in: writes{"one\r\ntwo\r\n"}, want: "one\ntwo\n"},
		"lone cr":           {in: writes{"one\rtwo\r"}, want: "one\ntwo\n"},
		"lf then cr":        {in: writes{"one\n\rtwo\n"}, want: "one\n\ntwo\n"},
		"cr then crlf":      {in: writes{"one\r\r\ntwo\n"}, want: "one\n\ntwo\n"},
		"split crlf":        {in: writes{"one\r", "\ntwo\r", "\n", "\n"}, want: "one\ntwo\n\n"},
		"no last newline":   {in: writes{"one\ntwo"}, want: "one\ntwo\n"},
		"no bytes":          {},
		"other separators":  {in: writes{"a\v\f\u0085\u2028\x00\n"}, want: "a\v\f\u0085\u2028\x00\n"},
		"invalid bytes":     {in: writes{"a\xff\xfe\n\xe6", "\xb0"}, want: "a\xff\xfe\n\xe6\xb0\n"},
		"split bom":         {in: writes{"\xef", "\xbb", "\xbfa\n\ufeffb\n"}, want: "a\n\ufeffb\n"},
		"bom alone":         {in: writes{"\ufeff"}},
		"half a bom":        {in: writes{"\xef\xbb"}, want: "\xef\xbb\n"},
		"resumed keeps bom": {in: writes{"\ufeffa\n"}, opts: Options{Resumed: true}, want: "\ufeffa\n"},
		"resumed after cr":  {in: writes{"\n\na\n"}, opts: Options{Resumed: true, AfterCR: true}, want: "\na\n"},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := drain(NewReader(&c.in, c.opts), 100)
			require.Equal(t, io.EOF, err)
			require.Equal(t, c.want, got)
		})
	}
}

func TestUTF16IsRefused(t *testing.T) {
	for _, in := range []writes{{"\xff\xfea\x00\n\x00"}, {"\xfe", "\xff\x00a"}} {
		got, err := drain(NewReader(&in, Options{Follow: true}), 100)
		require.ErrorIs(t, err, ErrUTF16)
		require.Empty(t, got)
	}
}

func TestLineEndedByCRIsDeliveredAtOnce(t *testing.T) {
	in := writes{"a\r", "\nb\n"}
	r := NewReader(&in, Options{})
	run, err := r.Next(100)
	require.NoError(t, err)
	require.Equal(t, "a\n", run)
	require.Len(t, in, 1)
	require.True(t, r.AfterCR())
}

func TestLastLineComesBeforeTheError(t *testing.T) {
	broken := errors.New("broken")
	r := NewReader(io.MultiReader(strings.NewReader("a\nb"), iotest.ErrReader(broken)), Options{Follow: true})
	got, err := drain(r, 100)
	require.Equal(t, "a\nb\n", got)
	require.ErrorIs(t, err, broken)
}

func TestFollowHoldsAnUnterminatedLine(t *testing.T) {
	r := NewReader(&writes{"a\nb", "", "c\nd"}, Options{Follow: true})
	for _, want := range []string{"a\n", "bc\n"} {
		got, err := drain(r, 100)
		require.Equal(t, io.EOF, err)
		require.Equal(t, want, got)
	}
	require.EqualValues(t, 5, r.Offset())
	require.Equal(t, "d\n", r.Flush())
	require.EqualValues(t, 6, r.Offset())
	require.Empty(t, r.Flush())
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestReaderThatNeverProgressesIsAnError(t *testing.T) {
	_, err := NewReader(readerFunc(func([]byte) (int, error) { return 0, nil }), Options{}).Next(1)
	require.ErrorIs(t, err, io.ErrNoProgress)
}

func TestLongLinesAtTheLimit(t *testing.T) {
	const limit = 3 << 20
	longest := strings.Repeat("x", limit)
	in := strings.NewReader("a\n" + longest + "\r\n" + longest + "y\n" + strings.Repeat(longest, 4) + "\nb")
	var skipped []int64
	var r *Reader
	largest := 0
	r = NewReader(readerFunc(func(p []byte) (int, error) {
		largest = max(largest, len(r.slab.buf))
		return in.Read(p)
	}), Options{MaxLine: limit, Skipped: func(n int64) { skipped = append(skipped, n) }})
	got, _ := drain(r, 0)
	require.Equal(t, "a\n"+longest+"\nb\n", got)
	require.Equal(t, []int64{limit + 1, 4 * limit}, skipped)
	require.LessOrEqual(t, largest, limit+maxSlab)
}

func TestSlabsFitTheInput(t *testing.T) {
	for _, c := range []struct {
		in   io.Reader
		want int
	}{
		{strings.NewReader("a\nb\n"), 5},
		{iotest.OneByteReader(strings.NewReader(strings.Repeat("a\n", minSlab))), minSlab},
		{strings.NewReader(strings.Repeat("a\n", 2*maxSlab)), maxSlab},
	} {
		r := NewReader(c.in, Options{})
		_, _ = drain(r, maxSlab)
		require.Len(t, r.slab.buf, c.want)
	}
}

func model(in string, maxLine int) (kept string, skipped []int64) {
	in = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(in, "\ufeff"))
	var out strings.Builder
	for line := range strings.Lines(in) {
		line = strings.TrimSuffix(line, "\n")
		if len(line) > maxLine {
			skipped = append(skipped, int64(len(line)))
		} else {
			out.WriteString(line + "\n")
		}
	}
	return out.String(), skipped
}

func TestAnyReadSizesAndAnyResumePointMatchTheModel(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"\n", "\r", "\r\n", "a", "bcd", "\ufeff", "\xef", "\xbb", strings.Repeat("z", 9000)})
	seeded.Check(t, func(t *rapid.T) {
		in := strings.Join(rapid.SliceOfN(pieces, 0, 60).Draw(t, "in"), "")
		maxLine := rapid.SampledFrom([]int{1, 2, 5, 9000, 1 << 20}).Draw(t, "maxLine")
		sizes := rapid.SliceOfN(rapid.SampledFrom([]int{1, 2, 3, 7, 5000, 1 << 20}), 1, 5).Draw(t, "sizes")
		src, reads := strings.NewReader(in), 0
		var source io.Reader = readerFunc(func(p []byte) (int, error) {
			reads++
			return src.Read(p[:min(len(p), sizes[reads%len(sizes)])])
		})
		if rapid.Bool().Draw(t, "error with data") {
			source = iotest.DataErrReader(source)
		}
		var skipped []int64
		opts := Options{MaxLine: maxLine, Skipped: func(n int64) { skipped = append(skipped, n) }}
		want, wantSkipped := model(in, maxLine)

		r := NewReader(source, opts)
		var runs []string
		for range rapid.IntRange(0, 40).Draw(t, "runs before resuming") {
			run, err := r.Next(20_000)
			if err == nil {
				require.True(t, strings.HasSuffix(run, "\n"))
				runs = append(runs, run)
			}
		}
		offset := r.Offset()
		opts.Resumed, opts.AfterCR = offset > 0, r.AfterCR()
		resumed := NewReader(strings.NewReader(in[offset:]), opts)
		rest, err := drain(resumed, 4096)
		require.Equal(t, io.EOF, err)
		require.Equal(t, wantSkipped, skipped)
		require.EqualValues(t, len(in), offset+resumed.Offset())

		unbroken, _ := drain(r, 20_000)
		require.Equal(t, want, strings.Join(runs, "")+rest)
		require.Equal(t, rest, unbroken)
	})
}

func TestCountSplitCut(t *testing.T) {
	const run = "ab\n\nc\n"
	require.Equal(t, 3, Count(run))
	got, rest := Split([]string{"x"}, run, 2)
	require.Equal(t, []string{"x", "ab", ""}, got)
	require.Equal(t, "c\n", rest)
	got, rest = Split(nil, rest, 2)
	require.Equal(t, []string{"c"}, got)
	require.Empty(t, rest)
	for at, want := range []int{0, 3, 3, 3, 4, 6, 6, 6} {
		require.Equal(t, want, Cut(run, at), "at %d", at)
	}
}
