package host

import (
	"os"
	"slices"
	"sync"

	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

// followers share a line's edges, since the kernel gives a line to one claim only.
type followers struct {
	input peripherals.Input
	ended chan struct{}

	mu        sync.Mutex
	high      bool
	failure   error
	receivers []*func(peripherals.Edge)
}

func (h header) FollowPin(pin string, input peripherals.Input, receive func(peripherals.Edge)) (stop func(), err error) {
	m := h.machine
	m.gpio.Lock()
	defer m.gpio.Unlock()
	line, index, err := m.lookUp(pin)
	if err != nil {
		return nil, err
	}
	held := m.gpio.held[line.lineID]
	switch owner := m.wireOn(line, index); {
	case owner != nil:
		return nil, tools.Errorf(tools.Denied, "%s is %s", pin, owner).WithHint("watch another pin")
	case held == nil && line.used:
		return nil, line.busy()
	case held != nil && held.followers == nil, held == nil && line.output:
		return nil, tools.Errorf(peripherals.PortBusy, "%s is an output, and watching it would let go of what it drives", pin).
			WithHint("poll it with gpio_read, or make an input of it first, as with `gpioget`")
	case held == nil:
		if held, err = m.follow(line, input); err != nil {
			return nil, lineFault(line, err)
		}
	case held.followers.input != input:
		return nil, tools.Errorf(peripherals.PortBusy, "%s is watched already, with another bias or debounce", pin).WithHint("give its watches the same ones")
	}
	if err := held.followers.join(&receive); err != nil {
		return nil, err
	}
	return func() {
		m.gpio.Lock()
		defer m.gpio.Unlock()
		if held.followers.leave(&receive) && m.gpio.held[line.lineID] == held {
			_ = m.letGo(line.lineID) // it was only read
		}
	}, nil
}

func (m *Machine) follow(line *gpioLine, input peripherals.Input) (*heldLine, error) {
	file, err := m.requestEdges(line, input)
	if err != nil {
		return nil, err
	}
	level, err := m.level(file)
	if err != nil {
		file.Close()
		return nil, err
	}
	held := &heldLine{file: file, followers: &followers{input: input, high: bool(level), ended: make(chan struct{})}}
	m.keep(line, held)
	go held.followers.relay(line, file)
	return held, nil
}

// relay sleeps in the kernel between edges, and ends when the file is closed.
func (f *followers) relay(line *gpioLine, file *os.File) {
	defer close(f.ended)
	err := readEdges(file, func(high bool) { f.tell(peripherals.Edge{High: high}) })
	f.tell(peripherals.Edge{Err: lineFault(line, err)})
}

func (f *followers) tell(edge peripherals.Edge) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.high, f.failure = edge.High, edge.Err
	for _, receive := range f.receivers {
		(*receive)(edge)
	}
}

func (f *followers) join(receive *func(peripherals.Edge)) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.failure == nil {
		f.receivers = append(f.receivers, receive)
		(*receive)(peripherals.Edge{High: f.high, Initial: true})
	}
	return f.failure
}

func (f *followers) leave(receive *func(peripherals.Edge)) (last bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.receivers = slices.DeleteFunc(f.receivers, func(other *func(peripherals.Edge)) bool { return other == receive })
	return len(f.receivers) == 0
}
