package nats_test

import (
	"os"
	"testing"

	"go.uber.org/goleak"
)

// commands are what the test binary can run as, for tests that need a process to kill.
var commands = map[string]func(args []string) error{}

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && commands[os.Args[1]] != nil {
		check(commands[os.Args[1]](os.Args[2:]))
		return
	}
	goleak.VerifyTestMain(m)
}
