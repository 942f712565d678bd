package main

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/testing/proctest"
)

func TestDatagramsAreSummedAndBadOnesCounted(t *testing.T) {
	p := proctest.Start(t, proctest.Build(t, "."), "-listen", "127.0.0.1:0", "-batch", "20ms")
	conn, err := net.Dial("udp", p.AwaitLog(`listening at (\S+)\n`))
	require.NoError(t, err)
	defer conn.Close()
	for _, text := range []string{"no number", "hits 2.5\r\n"} {
		_, err := fmt.Fprint(conn, text)
		require.NoError(t, err)
	}
	p.Await("the sum", func() bool { return strings.Contains(p.Stdout(), "(hits,2.5)") })
	p.Stop()
	require.Contains(t, p.Stderr(), "skipped 1 datagrams")
}
