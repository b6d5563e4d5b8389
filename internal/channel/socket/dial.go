package socket

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

// Conn is a connection that is good for one call or one listing.
type Conn struct {
	Server Server
	peer   peer
	// mistaken is a server that would take the call for the CLI's, with all its rights.
	mistaken bool
}

// Dial connects to the edgeclaw that serves home. After an error, nothing has run.
func Dial(home string) (*Conn, error) { return DialUnder(home, "") }

// DialUnder is Dial for a command that holds leases, whose ids it gives as words.
func DialUnder(home, leases string) (*Conn, error) { return dial(home, message{Leases: leases}) }

// DialMCP is Dial for a call that has the origin mcp.
func DialMCP(home string) (*Conn, error) { return dial(home, message{Origin: tools.MCP}) }

func dial(home string, hello message) (*Conn, error) {
	token, err := os.ReadFile(filepath.Join(home, tokenName))
	if err != nil {
		return nil, err
	}
	var conn *net.UnixConn
	err = atAddress(home, func(address *net.UnixAddr) (err error) {
		conn, err = net.DialUnix("unix", nil, address)
		return err
	})
	if err != nil {
		return nil, err
	}
	server := newPeer(conn)
	_ = conn.SetDeadline(time.Now().Add(patience))
	hello.Token = string(token)
	_ = server.send(hello) // if that failed, so does this
	greeting, err := server.receive()
	if err != nil || greeting.Server == nil {
		conn.Close()
		return nil, lost()
	}
	_ = conn.SetDeadline(time.Time{})
	return &Conn{Server: *greeting.Server, peer: server, mistaken: greeting.Origin != hello.Origin}, nil
}

// Close ends the connection, and cancels its call.
func (c *Conn) Close() error { return c.peer.Close() }

// Tools lists the server's tools.
func (c *Conn) Tools() ([]tools.Info, error) {
	_ = c.peer.send(message{List: true})
	answer, err := c.peer.receive()
	if err != nil {
		return nil, lost()
	}
	return answer.Tools, nil
}

// Call sends progress to ctx's receiver, and questions to approve unless that is
// nil. When ctx ends it cancels the call, and still waits for its reply.
func (c *Conn) Call(ctx context.Context, request tools.Request, approve tools.Approver) tools.Reply {
	if ctx.Err() != nil { // the server could begin before it heard of that
		return tools.Failure(request.ID, fmt.Errorf("the call did not start: %w", ctx.Err()))
	}
	if c.mistaken {
		return tools.Failure(request.ID, tools.Errorf(tools.Unavailable, "the running edgeclaw (pid %d) is an older one, which cannot apply [policy.mcp]", c.Server.PID).
			WithHint("restart it"))
	}
	_ = c.peer.send(message{Request: &request, CanAsk: approve != nil})
	defer context.AfterFunc(ctx, func() { _ = c.peer.CloseWrite() })()
	for {
		m, err := c.peer.receive()
		switch {
		case err != nil:
			return tools.Failure(request.ID, lost())
		case m.Reply != nil:
			return *m.Reply
		case m.Progress != nil:
			tools.Report(ctx, *m.Progress)
		case m.Ask != nil && approve != nil:
			// A cancelled call must not hear "no" before it hears of that.
			if approved, err := approve(ctx, *m.Ask); ctx.Err() == nil {
				_ = c.peer.send(message{Approved: approved && err == nil})
			}
		}
	}
}

func lost() error {
	return tools.Errorf(tools.Unavailable, "the running edgeclaw went away before it answered").
		WithHint("the call may have taken effect: `edgeclaw call audit_list` shows what began, and an unfinished flash is taken up when the daemon is back")
}
