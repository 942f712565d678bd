package cdc_test

import (
	"log"
	"os"
	"testing"

	"go.uber.org/goleak"
)

// commands are what the test binary can run as, for tests that need a process to kill.
var commands = map[string]func(args []string) error{}

func TestMain(m *testing.M) {
	if len(os.Args) < 2 || commands[os.Args[1]] == nil {
		goleak.VerifyTestMain(m)
		return
	}
	if err := commands[os.Args[1]](os.Args[2:]); err != nil {
		log.Fatal(err)
	}
}
