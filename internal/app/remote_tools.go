package app

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/tools"
)

// maxPackedTools fits a result, as base64. It holds some 2,000 tools.
const maxPackedTools = 190 << 10

type toolListArgs struct {
	Packed bool   `json:"packed,omitempty" jsonschema:"give the list as gzip in base64, for a metered line"`
	Unless string `json:"unless,omitempty" jsonschema:"leave the list out if this is still its digest"`
}

// ToolList is the result of tool_list.
type ToolList struct {
	Digest string       `json:"digest"`
	Tools  []tools.Info `json:"tools,omitempty"`
	Packed []byte       `json:"packed,omitempty"`
}

type toolCheckArgs struct {
	Tool string         `json:"tool" min:"1"`
	Args map[string]any `json:"args,omitempty"`
}

type toolCheck struct {
	Tool  string        `json:"tool"`
	Needs []tools.Class `json:"needs"`
	Asks  bool          `json:"asks"`
}

// remotePart has what an operator cannot learn from afar in any other way.
func (a *App) remotePart() (part, error) {
	return part{tools: []*tools.Tool{
		tools.New(tools.Spec[toolListArgs]{
			Name: "tool_list", Description: "Describe every tool, as `edgeclaw tools --json` does.",
			Risk: []tools.Class{tools.Read}, HideFromModel: true,
		}, a.listTools),
		tools.New(tools.Spec[toolCheckArgs]{
			Name: "tool_check", Description: "Say which classes a call would need, or why it would be refused. It runs nothing.",
			Risk: []tools.Class{tools.Read}, HideFromModel: true,
		}, a.checkTool),
	}}, nil
}

func (a *App) listTools(_ context.Context, args toolListArgs) (ToolList, error) {
	all := a.registry.List()
	text, err := jsontext.Encode(all)
	if err != nil {
		return ToolList{}, err
	}
	list := ToolList{Digest: fmt.Sprintf("%.8x", sha256.Sum256(text))}
	switch {
	case list.Digest == args.Unless:
	case !args.Packed:
		list.Tools = all
	default:
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		_, _ = packer.Write(text) // a buffer takes it all
		_ = packer.Close()
		if list.Packed = packed.Bytes(); packed.Len() > maxPackedTools {
			return ToolList{}, tools.Errorf(tools.TooLarge, "%d tools are too many to list in one reply", len(all)).
				WithHint("run `edgeclaw tools` on the host itself; each can still be called by name")
		}
	}
	return list, nil
}

func (a *App) checkTool(ctx context.Context, args toolCheckArgs) (toolCheck, error) {
	encoded, err := jsontext.Encode(args.Args)
	if err != nil {
		return toolCheck{}, err
	}
	action, asks, err := a.registry.Preview(tools.Caller(ctx), tools.Request{Tool: args.Tool, Args: encoded})
	return toolCheck{Tool: action.Tool, Needs: action.Needs, Asks: asks}, err
}
