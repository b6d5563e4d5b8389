package mcp

import (
	"context"
	"errors"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/jsonrpc"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	maxErrorText = 2000
	mayHaveRun   = "it may have taken effect, so look before you repeat it"
)

var (
	// errSessionGone is the failure of a request that the server has not taken.
	errSessionGone = tools.Errorf(tools.Unavailable, "it has ended the session").WithHint("the call did not run; try again")
	errStopped     = tools.Errorf(tools.Interrupted, "it was stopped")
)

// startFailure explains why a server did not get as far as listing its tools.
func (s *server) startFailure(caller context.Context, live *session, err error) *tools.Error {
	failure := tools.AsError(err)
	switch {
	case caller.Err() != nil:
		return s.blame(caller.Err())
	case errors.Is(err, context.DeadlineExceeded):
		failure = tools.Errorf(tools.Timeout, "it did not list its tools in %v", s.StartTimeout).
			WithHint("check that it speaks MCP, or raise its start_timeout")
	case failure.Code == tools.Interrupted:
		failure.Code = tools.Unavailable
	}
	// No call was made, so nothing is in doubt.
	failure.Hint = strings.TrimSuffix(strings.TrimSuffix(failure.Hint, mayHaveRun), "; ")
	if live != nil && s.Command != "" && !s.Unconfined && failure.Code != tools.TooLarge {
		failure.Hint = strings.TrimPrefix(failure.Hint+"; "+s.confinement(), "; ")
	}
	return s.explain(live, failure, true)
}

func (s *server) confinement() string {
	if s.Network {
		return "it is confined: if it lacks a file, add the folder to its read = [...] in config.toml"
	}
	return "it is confined: if it lacks a file or the network, set its read = [...] or network = true in config.toml"
}

// callFailure explains why a call got no result.
func (s *server) callFailure(caller context.Context, live *session, err error) error {
	failure := tools.AsError(err)
	refusal, refused := errors.AsType[*jsonrpc.Error](err)
	switch {
	case errors.Is(err, errSessionGone):
		return err
	case refused && refusal.Code == jsonrpc.InvalidParams:
		failure.Code = tools.InvalidArgs
	case refused:
	case caller.Err() != nil:
		return s.blame(caller.Err()).WithHint(mayHaveRun)
	case errors.Is(err, context.DeadlineExceeded):
		failure = tools.Errorf(tools.Timeout, "it did not answer in %v", s.Timeout).WithHint("%s; timeout in its config sets the limit", mayHaveRun)
	case failure.Code == tools.Interrupted:
		failure.Hint = mayHaveRun
	}
	return s.explain(live, failure, !refused)
}

func (s *server) explain(live *session, failure *tools.Error, withOutput bool) *tools.Error {
	if live != nil {
		failure.Message = plaintext.Shorten(plaintext.Printable(live.secrets.Text(failure.Message)), maxErrorText)
		if output := live.output(); withOutput && output != "" {
			failure.Message += "; it printed: " + output
		}
	}
	return s.blame(failure)
}
