//go:build slim

package main

import (
	"context"

	"github.com/edgeclaw/edgeclaw/internal/app"
)

func (*cli) serveMCP(context.Context, string) error { return app.LeftOut("MCP") }
