package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/edgeclaw/edgeclaw/internal/channel/socket"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/tools"
)

func (c *cli) callCommand() *cobra.Command {
	return &cobra.Command{
		Use: "call TOOL [JSON | key=value... | -]", Short: "Call one tool, with no model", Args: takes(1, -1),
		Example: `  edgeclaw call hardware_memory_read address=0x100 length=16
  edgeclaw call file_write '{"path": "note.txt", "content": "hello"}'
  edgeclaw call file_write - < arguments.json`,
		RunE: func(command *cobra.Command, words []string) error {
			args, err := parseArguments(command.Context(), words[1:])
			if err != nil {
				return err
			}
			return call(command.Context(), c, words[0], args, func(result json.RawMessage) { fmt.Fprintln(&c.out, indented(result)) })
		},
	}
}

// parseArguments leaves every key=value as text. The gate converts each to the
// type that its tool declares, so content=007 stays what was typed.
func parseArguments(ctx context.Context, words []string) (json.RawMessage, error) {
	if len(words) == 1 && words[0] == "-" {
		text, err := untilDone(ctx, func() ([]byte, error) { return io.ReadAll(io.LimitReader(os.Stdin, socket.MaxRequest)) })
		if err != nil {
			return nil, err
		}
		if len(text) == socket.MaxRequest {
			return nil, tools.Errorf(tools.TooLarge, "the arguments must be under %d bytes", socket.MaxRequest).
				WithHint("put the data in the workspace, and give its path")
		}
		return parseJSON(plaintext.Clean(text))
	}
	if len(words) == 1 && strings.HasPrefix(strings.TrimSpace(words[0]), "{") {
		return parseJSON([]byte(words[0]))
	}
	args := arguments{}
	for _, word := range words {
		key, value, found := strings.Cut(word, "=")
		if !found || key == "" {
			return nil, usagef("%s is not key=value", names.Quote(word)).WithHint("give one JSON object in single quotes, or key=value pairs")
		}
		if _, twice := args[key]; twice {
			return nil, usagef("%s is given twice", names.Quote(key)).WithHint(`write a list as key='["a", "b"]'`)
		}
		args[key] = value
	}
	return encodeArguments(args)
}

// encodeArguments refuses the bytes that package json would quietly replace.
func encodeArguments(args any) (json.RawMessage, error) {
	typed, _ := args.(arguments)
	for key, value := range typed {
		if text, _ := value.(string); !utf8.ValidString(text) {
			return nil, notUTF8(names.Quote(key))
		}
	}
	return json.Marshal(args)
}

func notUTF8(what string) error {
	return usagef("%s is not UTF-8 text", what).WithHint("convert it, as with iconv -f CP1252 -t UTF-8")
}

func parseJSON(text []byte) (json.RawMessage, error) {
	if !utf8.Valid(text) {
		return nil, notUTF8("the JSON")
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, text); err != nil {
		return nil, usagef("the arguments are not valid JSON: %v", err).WithHint("put the whole object in single quotes, or give key=value pairs")
	}
	return compact.Bytes(), nil
}
