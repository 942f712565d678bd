package pgtest

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/testing/proctest"
)

// Pooled starts a PgBouncer in transaction mode for the length of the test, and returns a URL that
// leads through it to the schema. Its clients take turns on two connections to the server.
func (s *Schema) Pooled() string {
	s.t.Helper()
	server, dir, port := s.Conn().Config(), s.t.TempDir(), freePort(s.t)
	users, settings := filepath.Join(dir, "users"), filepath.Join(dir, "pgbouncer.ini")
	require.NoError(s.t, os.WriteFile(users, fmt.Appendf(nil, "%q %q\n", server.User, server.Password), 0o600))
	text := fmt.Sprintf(`[databases]
pooled = host=%s port=%d dbname=%s connect_query='set search_path = %s'
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = scram-sha-256
auth_file = %s
pool_mode = transaction
default_pool_size = 2
server_round_robin = 1
`, server.Host, server.Port, server.Database, s.Name, port, users)
	if os.Geteuid() == 0 {
		text += "user = postgres\n" // it refuses to run as root
	}
	require.NoError(s.t, os.WriteFile(settings, []byte(text), 0o600))
	proctest.Start(s.t, "pgbouncer", settings).AwaitLog("process up")
	return fmt.Sprintf("postgres://%s@127.0.0.1:%d/pooled?sslmode=disable", url.UserPassword(server.User, server.Password), port)
}

func freePort(t testing.TB) int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}
