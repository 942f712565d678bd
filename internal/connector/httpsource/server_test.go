package httpsource

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// serve runs s until stop, which returns once Serve has.
func serve(t *testing.T, s *Server) (stop func() error) {
	ctx, cancel := context.WithCancel(t.Context())
	served := make(chan error, 1)
	go func() { served <- s.Serve(ctx) }()
	return func() error {
		cancel()
		return <-served
	}
}

func send(t *testing.T, s *Server, text string) *bufio.Reader {
	conn, err := net.Dial("tcp", s.Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	_, err = io.WriteString(conn, text)
	require.NoError(t, err)
	return bufio.NewReader(conn)
}

func status(t *testing.T, conn *bufio.Reader) int {
	response, err := http.ReadResponse(conn, nil)
	require.NoError(t, err)
	defer response.Body.Close()
	return response.StatusCode
}

func TestListenBindsLoopbackAndNamesATakenAddress(t *testing.T) {
	s, err := Listen(t.Context(), ":0", nil, new(job).config())
	require.NoError(t, err)
	defer s.Close()
	require.True(t, s.Addr().(*net.TCPAddr).IP.IsLoopback())
	_, err = Listen(t.Context(), s.Addr().String(), nil, new(job).config())
	require.ErrorContains(t, err, s.Addr().String())
}

func TestLoopbackListenerRefusesAForeignHost(t *testing.T) {
	var j job
	s, err := Listen(t.Context(), ":0", nil, j.config())
	require.NoError(t, err)
	stop := serve(t, s)
	post := func(host, line string) int {
		return status(t, send(t, s, "POST / HTTP/1.1\r\nHost: "+host+"\r\nOrigin: http://"+host+"\r\nContent-Length: 2\r\n\r\n"+line))
	}
	require.Equal(t, http.StatusForbidden, post("rebound.example:8080", "a\n"))
	require.Equal(t, http.StatusOK, post(s.Addr().String(), "b\n"))
	require.NoError(t, stop())
	require.Equal(t, "b\n", j.added)
}

func TestAStopAnswersRequestsInFlightAndDropsSilentConnections(t *testing.T) {
	cfg, syncing, synced := new(job).config(), make(chan struct{}), make(chan struct{})
	cfg.Sync = func(context.Context) error {
		close(syncing)
		<-synced
		return nil
	}
	s, err := Listen(t.Context(), ":0", nil, cfg)
	require.NoError(t, err)
	stop := serve(t, s)
	silent := send(t, s, "")
	busy := send(t, s, "POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n\r\na\n")
	<-syncing

	stopped := make(chan error)
	go func() { stopped <- stop() }()
	_, err = silent.ReadByte()
	require.ErrorIs(t, err, io.EOF)
	close(synced)
	require.Equal(t, http.StatusOK, status(t, busy))
	require.NoError(t, <-stopped)
}

func TestSendersThatStallAreCutOff(t *testing.T) {
	var j job
	s, err := Listen(t.Context(), ":0", nil, j.config())
	require.NoError(t, err)
	s.server.ReadHeaderTimeout /= 20
	s.server.ReadTimeout /= 120
	stop := serve(t, s)
	inHeader := send(t, s, "POST / HTTP/1.1\r\n")
	inBody := send(t, s, "POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 4\r\n\r\na\n")
	for _, conn := range []*bufio.Reader{inHeader, inBody} {
		said, err := io.ReadAll(conn)
		require.NoError(t, err)
		require.NotContains(t, string(said), "200 OK")
	}
	require.NoError(t, stop())
	require.Empty(t, j.added)
}
