package shutdown

import (
	"context"
	"testing"
)

func TestOnlyTheProcessStoppingIsAShutdown(t *testing.T) {
	signalled, signal := context.WithCancel(t.Context())
	process, stop := Context(signalled)
	defer stop()
	cancelled, cancel := context.WithCancel(process)
	running, finish := context.WithCancel(process)
	defer finish()
	cancel()
	signal()
	<-running.Done()
	if Underway(cancelled) || !Underway(running) {
		t.Errorf("a cancelled call: %v, a running one: %v", Underway(cancelled), Underway(running))
	}
}
