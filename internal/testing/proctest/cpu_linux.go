package proctest

import (
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// CPU returns the processor time that the running process has used.
func (p *Process) CPU() time.Duration {
	var used unix.Timespec
	clock := int32(^p.cmd.Process.Pid<<3 | 2) // what clock_getcpuclockid(3) gives
	require.NoError(p.t, unix.ClockGettime(clock, &used))
	return time.Duration(used.Nano())
}
