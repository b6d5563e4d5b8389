package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/jsonrpc"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	listMethod = "tools/list"
	callMethod = "tools/call"

	// probePatience is for the older servers that ignore what they do not know.
	probePatience = 5 * time.Second
	// relistenPause is the first wait before a stream of changes is opened again.
	relistenPause = 5 * time.Second
)

// greeting is the result of server/discover or of initialize.
type greeting struct {
	ProtocolVersion   string
	SupportedVersions bounded[string]
	Capabilities      struct{ Tools json.RawMessage }
}

// handshake agrees on a protocol version. probe tries the newest first.
func (s *session) handshake(ctx context.Context, probe bool) error {
	_, remote := s.transport.(*remote)
	if probe {
		patient := ctx
		if !remote {
			var cancel context.CancelFunc
			patient, cancel = context.WithTimeout(ctx, probePatience)
			defer cancel()
		}
		err := s.discover(patient)
		if err == nil || ctx.Err() != nil || s.life.Err() != nil || remote && !isRefusal(err) {
			return err
		}
	}
	err := s.initialize(ctx)
	if !isRefusal(err) {
		return err
	}
	// The server has been updated, or was only slow to start and took the probe after all.
	if s.discover(ctx) == nil {
		return nil
	}
	if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok && refusal.Code == jsonrpc.UnsupportedVersion {
		var data struct{ Supported bounded[string] }
		_ = json.Unmarshal(refusal.Data, &data) // without it there is less to say
		return noCommonVersion(data.Supported...)
	}
	return err
}

// isRefusal reports whether the server itself has turned a request down.
func isRefusal(err error) bool {
	_, byProtocol := errors.AsType[*jsonrpc.Error](err)
	_, byStatus := errors.AsType[refused](err)
	return byProtocol || byStatus
}

// refused is an answer that says no without a JSON-RPC error.
type refused struct{ error }

func (r refused) Unwrap() error { return r.error }

func noCommonVersion(theirs ...string) error {
	return refused{tools.Errorf(tools.Unavailable, "it speaks protocol %s, and edgeclaw speaks %s", names.Quote(strings.Join(theirs, " ")), strings.Join(jsonrpc.Versions(), " ")).
		WithHint("update the older of the two")}
}

func (s *session) greet(ctx context.Context, method string, params object) (g greeting, err error) {
	result, err := s.request(ctx, method, params, nil)
	if err != nil {
		return g, err
	}
	_ = json.Unmarshal(result, &g) // one of another shape names no version that we know
	var offer struct{ ListChanged bool }
	_ = json.Unmarshal(g.Capabilities.Tools, &offer)
	s.hasTools, s.announces = g.Capabilities.Tools != nil, offer.ListChanged
	return g, nil
}

func (s *session) discover(ctx context.Context) error {
	s.version.Store(jsonrpc.StatelessVersion)
	g, err := s.greet(ctx, "server/discover", nil)
	if err == nil && !slices.Contains(g.SupportedVersions, jsonrpc.StatelessVersion) {
		return noCommonVersion(g.SupportedVersions...)
	}
	return err
}

func (s *session) initialize(ctx context.Context) error {
	s.version.Store("")
	g, err := s.greet(ctx, "initialize", object{"protocolVersion": jsonrpc.LastHandshakeVersion, "capabilities": object{}, "clientInfo": s.client})
	if err != nil {
		return err
	}
	if !slices.Contains(jsonrpc.HandshakeVersions(), g.ProtocolVersion) {
		return noCommonVersion(g.ProtocolVersion)
	}
	s.version.Store(g.ProtocolVersion)
	return s.transport.send(ctx, jsonrpc.Notification("notifications/initialized", nil), nil)
}

// answers reports whether the server still answers anything at all.
func (s *session) answers(caller context.Context) bool {
	ctx, cancel := context.WithTimeout(caller, lifeSign)
	defer cancel()
	method := "ping"
	if s.stateless() {
		method = "server/discover"
	}
	_, err := s.request(ctx, method, nil, nil)
	return err == nil || isRefusal(err) || caller.Err() != nil
}

// listen asks for news of changed tools, where that does not come unasked.
func (s *session) listen() {
	endpoint, remote := s.transport.(*remote)
	s.mu.Lock()
	defer s.mu.Unlock()
	// With sessions, the official SDK announces changes without having offered to.
	if s.closing || s.stateless() && !s.announces || !s.stateless() && !remote {
		return
	}
	s.workers.Go(func() {
		for wait := relistenPause; s.life.Err() == nil; wait = min(2*wait, time.Hour) {
			var err error
			if s.stateless() {
				_, err = s.request(s.life, "subscriptions/listen", object{"notifications": object{"toolsListChanged": true}}, nil)
			} else {
				err = endpoint.follow(s.life)
			}
			if isRefusal(err) {
				return
			}
			_ = clock.Sleep(s.life, wait)
		}
	})
}
