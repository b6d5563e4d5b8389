// Package arm builds programs for an STM32F405, and runs them in QEMU.
package arm

import (
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

// ID is the emulated board's in the catalogue.
const ID = "qemu-stm32f405"

// Board is QEMU's netduinoplus2. Its flash starts as zeros and lasts across
// resets. QEMU aborts if the core locks up, as it does without a vector table.
type Board struct {
	*testenv.Process
	// GDB is the server's HOST:PORT, and Port the pty of what USART2 sends.
	GDB, Port string

	mu      sync.Mutex
	console strings.Builder
}

// Start powers up a board that runs first.
func Start(t testing.TB, first Program) *Board {
	t.Helper()
	qemu := testenv.Program(t, "qemu-system-arm", "qemu-system-arm")
	// QEMU inherits the socket, so nobody can take the port first.
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	testenv.Must(t, err)
	defer listener.Close()
	socket, err := listener.File()
	testenv.Must(t, err)
	defer socket.Close()
	b := &Board{GDB: listener.Addr().String()}
	usart := b.wireConsole(t)
	defer usart.Close()
	command := exec.Command(qemu, "-M", "netduinoplus2", "-display", "none", "-monitor", "none", "-S",
		"-chardev", "socket,id=gdb,fd=3,server=on,wait=off,nodelay=on", "-gdb", "chardev:gdb",
		"-serial", "null", "-serial", "file:/dev/fd/4")
	command.ExtraFiles = []*os.File{socket, usart}
	b.Process = testenv.Start(t, command)
	// QEMU would put a -kernel image back at every reset.
	Debug(t, b.GDB, first, "load", "monitor system_reset", "detach")
	return b
}

// Debug runs the real gdb's commands against a server, and returns what it printed.
func Debug(t testing.TB, server string, program Program, commands ...string) string {
	t.Helper()
	script := append([]string{"set remotetimeout 60", "target remote " + server}, commands...)
	folder := t.TempDir()
	// From a file, unlike with -ex, the first command that fails ends the run.
	return testenv.Run(t, folder, testenv.Program(t, "gdb-multiarch", "gdb-multiarch"), "-nx", "-batch",
		"-x", testenv.Write(t, folder, "script", strings.Join(script, "\n")), program.ELF)
}

// wireConsole returns the pipe that leads to Port. QEMU's own pty would lose up
// to a second of output after each open.
func (b *Board) wireConsole(t testing.TB) *os.File {
	t.Helper()
	master, port, err := pty.Open()
	testenv.Must(t, err)
	defer port.Close()
	_, err = term.MakeRaw(int(port.Fd()))
	testenv.Must(t, err)
	b.Port = port.Name()
	fd := int(master.Fd())
	testenv.Must(t, syscall.SetNonblock(fd, true))
	output, input, err := os.Pipe()
	testenv.Must(t, err)
	var copying sync.WaitGroup
	copying.Go(func() {
		defer master.Close()
		for buffer := make([]byte, 1024); ; {
			n, err := output.Read(buffer)
			if err != nil {
				return
			}
			// What nobody listens to is lost, as on a wire.
			state := []unix.PollFd{{Fd: int32(fd)}}
			if _, _ = unix.Poll(state, 0); state[0].Revents&unix.POLLHUP == 0 {
				_, _ = unix.Write(fd, buffer[:n])
			}
			b.mu.Lock()
			b.console.Write(buffer[:n])
			b.mu.Unlock()
		}
	})
	t.Cleanup(func() { output.Close(); copying.Wait() })
	return input
}

// Console is all that the board has printed so far, whoever has Port open.
func (b *Board) Console() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.console.String()
}

// AwaitConsole waits until Console holds text.
func (b *Board) AwaitConsole(text string) {
	b.Until("the board to print "+text, func() bool { return strings.Contains(b.Console(), text) })
}
