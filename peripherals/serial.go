package peripherals

import (
	"context"

	"github.com/edgeclaw/edgeclaw/peripherals/internal/console"
	"github.com/edgeclaw/edgeclaw/tools"
)

type serialReadArgs struct {
	boardArgument
	Cursor int64 `json:"cursor,omitempty" min:"0" jsonschema:"from the last result, for only what came since"`
}

type serialOutput struct {
	Board  string         `json:"board"`
	Lines  []console.Line `json:"lines"`
	Cursor console.Cursor `json:"cursor"`
	// Overflow counts the bytes after the given cursor that are no longer kept.
	Overflow int64 `json:"overflow,omitempty"`
}

func (s *Set) serialReadTool() *tools.Tool {
	return tools.New(tools.Spec[serialReadArgs]{
		Name:        "serial_read",
		Description: "Show what a board printed lately, without disturbing it.",
		Risk:        []tools.Class{tools.Read},
		Available:   s.available,
	}, func(_ context.Context, args serialReadArgs) (*serialOutput, error) {
		m, err := s.find(args.Board)
		if err != nil {
			return nil, err
		}
		if !s.watched.Load() {
			return nil, tools.Errorf(tools.Unavailable, "only the daemon keeps a board's output").WithHint("start it with `edgeclaw run`")
		}
		output := &serialOutput{Board: m.Name()}
		output.Lines, output.Cursor, output.Overflow = m.console.Since(args.Cursor)
		return output, nil
	})
}
