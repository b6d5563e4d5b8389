// Package socket is a command's way into the edgeclaw that holds the state.
//
// A connection carries one call, as lines of JSON. The client shows the token,
// the server says who it is, and only then does the client send its request, so
// a connection lost before that is safe to try again.
package socket

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	socketName = "edgeclaw.sock"
	// The token keeps out a child process, from which the sandbox hides it.
	tokenName  = "edgeclaw.token"
	maxAddress = 100
	// MaxRequest has room for the largest firmware file in base64.
	MaxRequest = 24 << 20
	// LogStage is the progress that carries a board's log.
	LogStage = "log"
)

// Lossless reports whether every piece of a stage's progress counts, so that its
// tool must wait for a slow reader. Of any other stage only the newest matters.
func Lossless(stage string) bool {
	switch stage {
	case LogStage, "model", "text", "tool", "tool_done":
		return true
	}
	return false
}

// Server says who answers.
type Server struct {
	// Daemon is false for a command that holds the state while it runs.
	Daemon bool `json:"daemon"`
	// System is set in the folder of the package's daemon, whose group may call too.
	System bool   `json:"system,omitempty"`
	PID    int    `json:"pid"`
	Config string `json:"config"`
	// Started is when it read its config.
	Started time.Time `json:"started"`
	// Sources stands for the files that a command was built from, which it cannot read again.
	Sources string `json:"sources,omitempty"`
}

// ReloadCommand has a daemon read its config again.
func (s Server) ReloadCommand() string {
	if s.System {
		return "sudo systemctl reload edgeclaw"
	}
	return fmt.Sprint("kill -HUP ", s.PID)
}

// message is any line, in either direction.
type message struct {
	Token string `json:"token,omitempty"`
	// Leases are those that the client runs under. They become its calls' key.
	Leases string `json:"leases,omitempty"`
	// Origin is that of the client's calls, if not the CLI. The server says it back.
	Origin tools.Origin `json:"origin,omitempty"`
	Server *Server      `json:"server,omitempty"`

	Request *tools.Request `json:"request,omitempty"`
	CanAsk  bool           `json:"can_ask,omitempty"`
	List    bool           `json:"list,omitempty"`

	Progress *tools.Progress `json:"progress,omitempty"`
	Ask      *tools.Action   `json:"ask,omitempty"`
	Approved bool            `json:"approved,omitempty"`

	Reply *tools.Reply `json:"reply,omitempty"`
	Tools []tools.Info `json:"tools,omitempty"`
}

type peer struct {
	*net.UnixConn
	lines *bufio.Scanner
}

func newPeer(conn *net.UnixConn) peer {
	lines := bufio.NewScanner(conn)
	lines.Buffer(nil, MaxRequest+1<<10)
	return peer{conn, lines}
}

func (p peer) send(m message) error {
	encoder := json.NewEncoder(p)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(m)
}

func (p peer) receive() (m message, err error) {
	if !p.lines.Scan() {
		if err := p.lines.Err(); err != nil {
			return m, err
		}
		return m, io.EOF
	}
	err = json.Unmarshal(p.lines.Bytes(), &m)
	return m, err
}

// atAddress calls use with the socket's address. An address has room for about
// a hundred bytes, so a longer one goes by way of the folder's descriptor, which
// only Linux has a path for.
func atAddress(home string, use func(*net.UnixAddr) error) error {
	path := filepath.Join(home, socketName)
	if len(path) > maxAddress {
		if runtime.GOOS != "linux" {
			return fmt.Errorf("its path is longer than %d bytes, so EDGECLAW_HOME must be shorter", maxAddress)
		}
		folder, err := os.Open(home)
		if err != nil {
			return err
		}
		defer folder.Close()
		path = fmt.Sprintf("/proc/self/fd/%d/%s", folder.Fd(), socketName)
	}
	return use(&net.UnixAddr{Net: "unix", Name: path})
}
