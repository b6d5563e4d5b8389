package mcp

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/jsonrpc"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/tools"
)

// A catalogue is a server's tools as the gate knows them. It never changes.
type catalogue struct {
	digest, protocol string
	tools            map[string]*foreignTool // by our names for them
	leftOut          []string                // each with its reason
}

type foreignTool struct {
	definition
	gated   *tools.Tool
	mirrors mirrors
}

func (s *server) prefix() string { return "mcp_" + s.Name + "_" }

func (s *server) catalogue(saved listing, digest string) *catalogue {
	c := &catalogue{digest: digest, protocol: saved.Protocol, tools: map[string]*foreignTool{}}
	var theirs []string
	for _, tool := range saved.Tools {
		theirs = append(theirs, tool.Name)
	}
	for _, tool := range saved.Tools {
		if err := s.add(c, ourName(s.prefix(), tool.Name, theirs), tool); err != nil {
			c.leftOut = append(c.leftOut, plaintext.Fit(plaintext.OneLine(fmt.Sprintf("%s: %v", names.Quote(tool.Name), err)), 200))
		}
	}
	return c
}

func (s *server) add(c *catalogue, name string, given definition) (err error) {
	switch {
	case given.Name == "":
		return errors.New("it has no name")
	case c.tools[name] != nil:
		return errors.New("another has its name")
	}
	given.Description = cmp.Or(given.Description, "A tool of the MCP server "+s.Name+".")
	tool := &foreignTool{definition: given, gated: s.declare(name, given)}
	if err := tool.gated.SetSchema(given.InputSchema); err != nil {
		return err
	}
	if s.URL != "" && c.protocol == jsonrpc.StatelessVersion {
		if tool.mirrors, err = findMirrors(given.InputSchema); err != nil {
			return err
		}
	}
	c.tools[name] = tool
	return nil
}

// ourName fits a tool's name to what model APIs take. Where that would make it
// too long or another's, it ends in a digest, so it does not depend on the list's order.
func ourName(prefix, theirs string, all []string) string {
	const digits = 6
	plain := plainName(theirs)
	clashes := plain == listerName || plain != theirs &&
		slices.ContainsFunc(all, func(other string) bool { return other != theirs && plainName(other) == plain })
	name := prefix + plain
	if !clashes && len(name) <= names.MaxLength {
		return name
	}
	return name[:min(len(name), names.MaxLength-digits-1)] + "_" + digest([]byte(theirs))[:digits]
}

func plainName(name string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, name)
}
