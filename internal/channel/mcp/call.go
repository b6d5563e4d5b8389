package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/jsonrpc"
	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

// maxPicture keeps a result under the megabyte that some clients take.
const maxPicture = 700 << 10

func (s *session) call(ctx context.Context, r *request) (object, *jsonrpc.Error) {
	if r.Name == "" {
		return nil, jsonrpc.Errorf(jsonrpc.InvalidParams, "tools/call needs the name of a tool")
	}
	reply := s.run(ctx, r)
	if reply.OK {
		return toolResult(r, string(reply.Result), reply.Result, s.picture(ctx, r.Name, reply.Result)...), nil
	}
	// The code alone may be about a tool that the arguments name, as a job's do.
	if failure := reply.Error; failure.Code == tools.UnknownTool && strings.HasSuffix(failure.Message, "no tool named "+names.Quote(r.Name)) {
		return nil, protocolError(jsonrpc.InvalidParams, failure)
	}
	text := explain(reply.Error)
	if len(reply.Error.Details) > 0 {
		text += "\ndetails: " + string(reply.Error.Details)
	}
	structured := jsontext.Of(object{"error": reply.Error})
	result := toolResult(r, text, structured)
	result["isError"] = true
	return result, nil
}

func (s *session) run(ctx context.Context, r *request) tools.Reply {
	select {
	case s.running <- struct{}{}:
		defer func() { <-s.running }()
	case <-ctx.Done():
		return tools.Failure("", fmt.Errorf("%s did not start: %w", names.Quote(r.Name), ctx.Err()))
	}
	if jsonrpc.Key(r.Meta.ProgressToken) != "" {
		reporter := s.newReporter(r)
		defer reporter.finish()
		ctx = tools.WithProgress(ctx, reporter.add)
	}
	return s.Backend.Call(ctx, tools.Request{Tool: r.Name, Args: r.Arguments})
}

func toolResult(r *request, text string, structured json.RawMessage, more ...object) object {
	result := object{"content": append([]object{textBlock(text)}, more...), "isError": false}
	if r.version >= structuredSince && bytes.HasPrefix(structured, []byte("{")) {
		result["structuredContent"] = structured
	}
	return result
}

func textBlock(text string) object { return object{"type": "text", "text": text} }

func explain(failure *tools.Error) string {
	text := fmt.Sprintf("%s: %s", failure.Code, failure.Message)
	if failure.Hint != "" {
		text += "\nhint: " + failure.Hint
	}
	return text
}

func protocolError(code int, failure *tools.Error) *jsonrpc.Error {
	fault := jsonrpc.Errorf(code, "%s", explain(failure))
	fault.Data = jsontext.Of(failure)
	return fault
}

// picture shows what a call has just made. Any other tool's result could name a file
// that policy keeps from the client.
func (s *session) picture(ctx context.Context, tool string, result json.RawMessage) []object {
	var saved struct {
		Path, Format string
		Bytes        int64
	}
	if !slices.Contains([]string{"browser", "browser_screenshot", "camera_capture", "image_generate", "screenshot"}, tool) ||
		json.Unmarshal(result, &saved) != nil || !slices.Contains([]string{"png", "jpeg", "webp"}, saved.Format) {
		return nil
	}
	if saved.Bytes > maxPicture {
		return []object{textBlock(fmt.Sprintf("The picture is saved but not shown, because it has over %d bytes.", maxPicture))}
	}
	data, err := s.Backend.ReadFile(ctx, saved.Path, maxPicture)
	if err != nil {
		return []object{textBlock("The picture is not shown: " + err.Error())}
	}
	if kind := http.DetectContentType(data); kind == "image/"+saved.Format {
		return []object{{"type": "image", "mimeType": kind, "data": data}}
	}
	return []object{textBlock("The picture is not shown, because its file has been replaced.")}
}
