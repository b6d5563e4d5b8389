package app

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"sync/atomic"

	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/extend/a2a"
	"github.com/edgeclaw/edgeclaw/internal/netguard"
	"github.com/edgeclaw/edgeclaw/tools"
)

type a2aServices struct {
	// sendToAgent sends one data part to an A2A agent whose URL the owner wrote, so it may be private.
	sendToAgent func(ctx context.Context, url string, data json.RawMessage) (json.RawMessage, error)
}

func (a *App) a2aPart() (part, error) {
	var current atomic.Pointer[a2a.Client]
	a.sendToAgent = func(ctx context.Context, url string, data json.RawMessage) (json.RawMessage, error) {
		return current.Load().SendData(ctx, url, data)
	}
	return a.family(func(c *config.Config) ([]*tools.Tool, error) {
		if err := c.CheckA2A(); err != nil {
			return nil, err
		}
		client := &a2a.Client{
			Guard: netguard.Guard{Proxy: a.proxyFor("tool.a2a")}, Tokens: a2aTokens(c),
			Workspace: c.Home.Workspace(), Disabled: c.A2A.Enabled != nil && !*c.A2A.Enabled,
		}
		current.Store(client)
		return client.Tools(), nil
	})
}

// a2aTokens leaves a variable that is not set for a call to report: it may be the daemon's alone.
func a2aTokens(c *config.Config) (tokens []a2a.Token) {
	for i, agent := range c.A2A.Agents {
		address, _ := netguard.Parse(agent.URL)
		value, err := c.Secret(config.A2AAgentKey(i)+".token_env", agent.TokenEnv)
		token := a2a.Token{URL: address, Header: agent.Header, Value: cmp.Or(value, strings.TrimSpace(agent.Token))}
		if err != nil {
			token.Missing = tools.Errorf(tools.Unavailable, "the variable that token_env names for %s is not set", netguard.Redact(address)).
				WithHint("set it in the environment that edgeclaw starts in")
		}
		tokens = append(tokens, token)
	}
	return tokens
}
