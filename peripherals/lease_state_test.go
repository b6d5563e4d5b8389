package peripherals

import (
	"context"
	"io"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

type leasedStub struct{ Peripheral }

func (leasedStub) Name() string { return "stub" }
func (leasedStub) Close() error { return nil }

func (leasedStub) Listen(context.Context, io.Writer) (<-chan struct{}, error) { return nil, nil }

func TestALeaseSparesATimedOutputAndCountsAsANewProgram(t *testing.T) {
	s := NewSet(Options{})
	testenv.Must(t, s.Add(leasedStub{}, Settings{}))
	m, args := s.members[0], leaseArgs{boardArgument: boardArgument{"stub"}, Seconds: 0.001}
	m.pins.waiting["D7"] = true
	if _, err := s.leaseOut(t.Context(), args); !hasCode(err, tools.Busy) || m.generation != 0 {
		t.Errorf("with a timed output it gave %v", err)
	}
	m.pins.waiting["D7"] = false
	if _, err := s.leaseOut(t.Context(), args); err != nil || m.generation != 1 {
		t.Errorf("it gave %v, and the generation is %d", err, m.generation)
	}
}
