package raw

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// The text lies between two pages that fault when they are read.
func TestNothingIsReadOutsideAString(t *testing.T) {
	size := os.Getpagesize()
	pages, err := unix.Mmap(-1, 0, 3*size, unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE)
	require.NoError(t, err)
	defer func() { require.NoError(t, unix.Munmap(pages)) }()
	page := pages[size : 2*size]
	require.NoError(t, unix.Mprotect(page, unix.PROT_READ|unix.PROT_WRITE))
	copy(page, strings.Repeat("ab cde ", size))

	for n := range MaxFields + 1 {
		for _, s := range []string{String(page[:n]), String(page[size-n:])} {
			requirePacks(t, s)
			_, rest := Lines(nil, s, 1)
			require.Equal(t, s, rest)
			fields, ok := Fields([]string{}, s)
			require.Equal(t, HasFields, ok)
			if ok {
				require.Equal(t, strings.Fields(s), fields)
			}
		}
	}
}
