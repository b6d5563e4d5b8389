package client

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/channel/socket"
	"github.com/edgeclaw/edgeclaw/internal/workspace"
	"github.com/edgeclaw/edgeclaw/tools"
)

// MCPSession is this host's edgeclaw as the back end of `edgeclaw mcp`. Between calls
// it keeps the state, with its processes and browser, until another edgeclaw wants it.
type MCPSession struct {
	client *Client

	mu     sync.Mutex
	active int
	calls  int // that have ended
	// used is whether a call has been made since it took the state. A listing leaves nothing to keep.
	used   bool
	resume func()
	policy tools.Policy // of the last config that could be read
}

// MCPSession gives the client's calls the origin mcp. Close the session before the client.
func (c *Client) MCPSession() *MCPSession {
	c.origin, c.Approve = tools.MCP, nil // standard input is not a person
	return &MCPSession{client: c, resume: func() {}}
}

// Call makes one call, with progress going to ctx's receiver.
func (s *MCPSession) Call(ctx context.Context, request tools.Request) tools.Reply {
	s.enter()
	defer s.leave(true)
	reply := s.client.Call(ctx, request)
	if !reply.OK && reply.Error.Code == tools.Denied && strings.Contains(reply.Error.Hint, "[policy.") {
		path, holder := s.configInForce()
		next := "the next call reads it"
		if holder.Daemon {
			next = fmt.Sprintf("`%s` there applies it", holder.ReloadCommand())
		}
		reply.Error = reply.Error.WithHint("%s. The user must edit %s on edgeclaw's host; %s", reply.Error.Hint, path, next)
	}
	return reply
}

// Revision differs whenever the tools may have changed. It looks only at files' times.
func (s *MCPSession) Revision() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	home := s.client.Home
	// The two folders change also when a job or a model installs a skill or starts a server.
	times := []time.Time{socket.Revision(string(home)), modified(home.Skills()), modified(home.MCPFolder())}
	skills, _ := os.ReadDir(home.Skills()) // there may be none
	for _, skill := range skills {
		times = append(times, modified(filepath.Join(home.Skills(), skill.Name(), "SKILL.toml")))
	}
	return fmt.Sprintln(s.calls, s.client.sources(), times)
}

// ReadFile returns a workspace file of at most limit bytes.
func (s *MCPSession) ReadFile(_ context.Context, path string, limit int64) ([]byte, error) {
	return workspace.New(s.client.Home.Workspace()).ReadFile(path, limit)
}

// Close stops listening for others who want the state. No call may be under way.
func (s *MCPSession) Close() { s.enter() }

func (s *MCPSession) enter() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.active++; s.active == 1 {
		s.resume()
		s.used = s.used && s.client.local != nil
	}
}

func (s *MCPSession) leave(called bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if called {
		s.used = true
		s.calls++
	}
	if s.active--; s.active > 0 {
		return
	}
	if !s.used {
		s.client.Release()
	}
	s.resume = s.client.Idle()
}

// configInForce is the file that the last call went by, and who else held the state for it.
func (s *MCPSession) configInForce() (path string, holder socket.Server) {
	c := s.client
	c.mu.Lock()
	defer c.mu.Unlock()
	return cmp.Or(c.holder.Config, c.ConfigPath, c.Home.Config()), c.holder
}
