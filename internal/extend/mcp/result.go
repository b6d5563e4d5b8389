package mcp

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"path"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/excerpt"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/internal/workspace"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// maxRounds bounds how often a server may put a call off and have it continued.
	maxRounds = 16
	// maxFiles is how many files of one kind are kept for a server, and saved from one result.
	maxFiles = 16
	// maxStructured bounds what is decoded into values, which take many times their text.
	maxStructured = 1 << 20
)

// outcome is the result of tools/call.
type outcome struct {
	ResultType        string
	InputRequests     map[string]struct{}
	RequestState      *string
	Content           bounded[block]
	StructuredContent json.RawMessage
	IsError           bool
}

type block struct {
	Type, Text, Data, Blob, MimeType, URI, Name string
	Resource                                    *block
}

// result is what a caller gets.
type result struct {
	Text        string       `json:"text"`
	Structured  any          `json:"structured,omitempty"`
	Attachments []attachment `json:"attachments,omitempty"`
}

// attachment is a part of a result that is not text.
type attachment struct {
	Type     string `json:"type"`
	MimeType string `json:"mime_type,omitempty"`
	Name     string `json:"name,omitempty"`
	URI      string `json:"uri,omitempty"`
	Path     string `json:"path,omitempty"` // in the workspace
	Bytes    int    `json:"bytes,omitempty"`
	Note     string `json:"note,omitempty"`
}

func (s *session) callTool(ctx context.Context, tool *foreignTool, args json.RawMessage) (outcome, error) {
	params := object{"name": tool.Name, "arguments": args}
	for round := range maxRounds {
		text, err := s.request(ctx, callMethod, params, tool.mirrors.header(tool.Name, args))
		if round > 0 && errors.Is(err, errSessionGone) {
			err = tools.Errorf(tools.Interrupted, "%v", err) // its first rounds have run
		}
		if err != nil {
			return outcome{}, err
		}
		var o outcome
		switch err := json.Unmarshal(text, &o); {
		case errors.Is(err, errTooMany):
			return o, tools.Errorf(tools.TooLarge, "its result has %v", err).WithHint("ask for less at a time; %s", mayHaveRun)
		case err != nil || string(text) == "null":
			return o, tools.Errorf(tools.Interrupted, "its result is not valid MCP")
		case o.ResultType == "" || o.ResultType == "complete":
			return o, nil
		case o.ResultType != "input_required":
			return o, tools.Errorf(tools.Interrupted, "its result is of the unknown type %s", names.Quote(o.ResultType))
		case len(o.InputRequests) > 0 || o.RequestState == nil:
			return o, tools.Errorf(tools.Failed, "the tool asks for input from a person or a model, which edgeclaw does not give").
				WithHint("give all that it needs as arguments")
		}
		params["requestState"] = *o.RequestState // with which the server goes on where it was
		_ = clock.Sleep(ctx, time.Duration(round)*100*time.Millisecond)
	}
	return outcome{}, tools.Errorf(tools.Interrupted, "it put the call off %d times", maxRounds)
}

func (s *server) convert(o outcome, tool string, hidden *secrets) (result, error) {
	var r result
	if size := len(o.StructuredContent); size > maxStructured {
		r.Attachments = []attachment{{Type: "structured", Bytes: size, Note: "left out: it is larger than 1 MiB"}}
	} else {
		r.Structured = hidden.Value(decode(o.StructuredContent), true)
	}
	var texts []string
	saved := 0
	for _, part := range o.Content {
		kind := part.Type
		if part.Resource != nil {
			part = *part.Resource
		}
		data := cmp.Or(part.Data, part.Blob)
		if kind == "text" || data == "" && part.Text != "" {
			texts = append(texts, part.Text)
			continue
		}
		a := attachment{Type: hidden.Text(kind), MimeType: hidden.Text(part.MimeType), Name: hidden.Text(part.Name), URI: hidden.Text(part.URI)}
		if data != "" {
			s.save(&a, data, saved < maxFiles, hidden)
			saved++
		}
		r.Attachments = append(r.Attachments, a)
	}
	r.Text = hidden.Text(strings.Join(texts, "\n"))
	if !o.IsError {
		return r, nil
	}
	said, _ := excerpt.Of(plaintext.Printable(r.Text), maxErrorText)
	failure := tools.Errorf(tools.Failed, "%s: %s", tool, cmp.Or(strings.TrimSpace(said), "it failed, and did not say why"))
	if r.Structured != nil || r.Attachments != nil || len(r.Text) > maxErrorText {
		failure = failure.WithDetails(r)
	}
	return result{}, failure
}

// save puts a file in the workspace, under a name in which the server has no say.
func (s *server) save(a *attachment, encoded string, room bool, hidden *secrets) {
	data, err := base64.StdEncoding.DecodeString(encoded)
	a.Bytes = len(data)
	switch {
	case err != nil:
		a.Bytes, a.Note = 0, "not saved: it is not base64"
	case !room:
		a.Note = "not saved: the result has too many files"
	case hidden.Text(string(data)) != string(data):
		a.Note = "not saved: it holds a secret"
	default:
		name := path.Join("mcp", s.Name, digest(data)[:16]+extension(a.MimeType))
		files := workspace.New(s.options.Workspace)
		if err := files.WriteFile(name, data); err != nil {
			a.Note = "not saved: " + err.Error()
			return
		}
		a.Path = name
		_ = files.Prune(name, maxFiles) // the next file tries again
	}
}

func extension(mimeType string) string {
	return cmp.Or(map[string]string{
		"image/png": ".png", "image/jpeg": ".jpg", "image/gif": ".gif", "image/webp": ".webp",
		"audio/wav": ".wav", "audio/mpeg": ".mp3", "audio/ogg": ".ogg", "application/pdf": ".pdf",
	}[strings.ToLower(mimeType)], ".bin")
}
