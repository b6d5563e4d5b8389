package mcp

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/edgeclaw/edgeclaw/internal/jsonrpc"
	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/internal/sorting"
	"github.com/edgeclaw/edgeclaw/internal/workspace"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	maxTools       = 256
	maxListBytes   = 2 << 20
	maxPages       = 300
	maxDescription = 1024 // characters, which is the most that some model APIs take
)

// listing is a server's tools as they are kept on disk.
type listing struct {
	// Of is the digest of the settings under which they were listed.
	Of       string       `json:"of"`
	Protocol string       `json:"protocol"`
	Tools    []definition `json:"tools"`
}

// definition leaves out a tool's annotations, which nothing here may trust.
type definition struct {
	Name        string          `json:"name"`
	Title       string          `json:"title,omitempty"`
	Description string          `json:"description,omitempty"`
	InputSchema json.RawMessage `json:"inputSchema,omitempty"`
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func (s *server) identity() string { return digest(jsontext.Of([]any{s.Endpoint, s.Tools})) }

// loadCatalogue returns nil if there is no usable list, which the next start makes good.
func (s *server) loadCatalogue() *catalogue {
	if _, err := os.Stat(filepath.Join(s.options.Folder, s.Name+".json")); err != nil {
		return nil // and the folder is not made
	}
	var saved listing
	text, err := workspace.New(s.options.Folder).ReadFile(s.Name+".json", 2*maxListBytes)
	if err != nil || json.Unmarshal(text, &saved) != nil || saved.Of != s.identity() || len(saved.Tools) > maxTools {
		return nil
	}
	return s.catalogue(saved, digest(text))
}

// list takes on the tools that the server has now. It needs the turn.
func (s *server) list(ctx context.Context, live *session) error {
	live.stale.Store(false)
	found, err := s.readPages(ctx, live)
	if err != nil {
		return err
	}
	sorting.SortStable(found, func(a, b definition) int { return cmp.Compare(a.Name, b.Name) })
	now := listing{Of: s.identity(), Protocol: live.protocol(), Tools: found}
	text := jsontext.Of(now)
	if known := s.known.Load(); known != nil && known.digest == digest(text) {
		return nil // and the card is spared a write
	}
	s.known.Store(s.catalogue(now, digest(text)))
	s.changed()
	if err := workspace.New(s.options.Folder).WriteFile(s.Name+".json", text); err != nil {
		s.options.Logger.Warn("an MCP server's tools could not be saved", "server", s.Name, "cause", err)
	}
	return nil
}

func (s *server) readPages(ctx context.Context, live *session) (found []definition, _ error) {
	params, size := object{}, 0
	for range maxPages {
		result, err := live.request(ctx, listMethod, params, nil)
		if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok && refusal.Code == jsonrpc.MethodNotFound && !live.hasTools {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		var page struct {
			Tools      bounded[json.RawMessage]
			NextCursor string
		}
		if err := json.Unmarshal(result, &page); errors.Is(err, errTooMany) {
			return nil, tools.Errorf(tools.TooLarge, "a page of its tools has %v", err)
		} else if err != nil || !bytes.HasPrefix(result, []byte("{")) {
			return nil, tools.Errorf(tools.Failed, "its list of tools is not valid MCP")
		}
		for _, text := range page.Tools {
			tool, wanted := s.define(text, live.secrets)
			if !wanted {
				continue
			}
			found = append(found, tool)
			if size += len(tool.Name) + len(tool.Description) + len(tool.InputSchema); len(found) > maxTools || size > maxListBytes {
				return nil, tools.Errorf(tools.TooLarge, "its tools pass the limit of %d, or of %d MiB", maxTools, maxListBytes>>20).
					WithHint(`choose some in its config, as in tools = ["get_*"]`)
			}
		}
		if page.NextCursor == "" {
			return found, nil
		}
		if params["cursor"] == page.NextCursor {
			break
		}
		params["cursor"] = page.NextCursor
	}
	return nil, tools.Errorf(tools.Failed, "its list of tools does not end")
}

func (s *server) define(text json.RawMessage, hidden *secrets) (tool definition, wanted bool) {
	_ = json.Unmarshal(text, &tool) // a field of the wrong type stays empty, and the catalogue judges the rest
	if len(s.Tools) > 0 && !slices.ContainsFunc(s.Tools, func(glob string) bool { matched, _ := path.Match(glob, tool.Name); return matched }) {
		return tool, false
	}
	tool.Title, tool.Description = "", plaintext.Fit(plaintext.OneLine(hidden.Text(cmp.Or(tool.Description, tool.Title))), maxDescription)
	if len(tool.InputSchema) > maxListBytes {
		return tool, true // to be refused for its size, without being decoded
	}
	if schema := decode(tool.InputSchema); schema != nil {
		tool.InputSchema = jsontext.Of(hidden.Value(schema, false))
	} else {
		tool.InputSchema = nil
	}
	return tool, true
}
