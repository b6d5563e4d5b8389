package a2a

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/jsonrpc"
	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/netguard"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/tools"
)

// A2A's own error codes.
const (
	taskNotFound        = -32001
	versionNotSupported = -32009
)

// maxObjects bounds what decoding takes, since "{}" is a whole part.
const maxObjects = 50_000

// wireAnswer is a task or a message, of any version.
type wireAnswer struct {
	wireContent
	ID, TaskID, ContextID, SessionID, MessageID string
	Artifacts, History                          objects[wireContent]
	Status                                      *struct {
		State   string
		Message *wireContent
	}
}

// wireContent is an artifact, or what a message says.
type wireContent struct {
	Name, Role     string
	Parts, Content objects[wirePart]
}

// objects is a list without the items that are no objects, so that maxObjects bounds it.
type objects[T any] []T

func (o *objects[T]) UnmarshalJSON(text []byte) error {
	if text[0] != '[' {
		return nil
	}
	items := json.NewDecoder(bytes.NewReader(text))
	_, err := items.Token()
	for raw := json.RawMessage(nil); err == nil && items.More(); {
		if err = items.Decode(&raw); err == nil && isObject(raw) {
			var item T
			decodeObject(raw, &item)
			*o = append(*o, item)
		}
	}
	return err
}

type wirePart struct {
	Text                          string
	Data                          json.RawMessage
	Raw, URL, Filename, MediaType string
	File                          *struct{ Name, MimeType, Bytes, URI, FileWithBytes, FileWithURI string }
}

// refusal is an agent's word that a request has failed.
type refusal struct {
	why *tools.Error
	// dialect means that it does not know the method, and so has done nothing.
	dialect bool
	// read means that the agent itself had the request, and may have begun on it.
	read bool
}

func (r refusal) Error() string { return r.why.Error() }
func (r refusal) Unwrap() error { return r.why }

// read turns an HTTP response into a result. An error that is no [refusal] leaves
// open what the agent did.
func (r route) read(got response) (*result, error) {
	var envelope struct {
		ID, Result json.RawMessage
		Message    string // an error, in 0.3's HTTP+JSON
		Error      struct {
			Code    int
			Message string
		}
	}
	decodeObject(got.body, &envelope)
	fault, succeeded := envelope.Error, got.status/100 == http.StatusOK/100
	switch {
	case fault.Code < 0 && !got.wantsLogin():
		code := tools.Failed
		if fault.Code == taskNotFound {
			code = tools.NotFound
		}
		unread := fault.Code == jsonrpc.InvalidRequest && jsonrpc.Key(envelope.ID) == ""
		dialect := unread || fault.Code == jsonrpc.MethodNotFound || fault.Code == versionNotSupported
		return nil, refusal{
			why:     tools.Errorf(code, "the agent answered with error %d%s", fault.Code, after(fault.Message)),
			dialect: dialect, read: !dialect,
		}
	case got.status/100 == http.StatusBadRequest/100:
		return nil, refusal{why: got.failure(cmp.Or(fault.Message, envelope.Message))}
	case !succeeded:
		return nil, got.failure(cmp.Or(fault.Message, envelope.Message))
	case r.rest:
		envelope.Result = got.body
	}
	if bytes.Count(envelope.Result, []byte("{")) > maxObjects {
		return nil, tools.Errorf(tools.TooLarge, "the agent's answer has more than %d objects", maxObjects)
	}
	var answer struct { // It comes bare or wrapped.
		wireAnswer
		Task, Message *wireAnswer
	}
	if decodeObject(envelope.Result, &answer) {
		if found := r.summarise(cmp.Or(answer.Task, answer.Message, &answer.wireAnswer)); found != nil {
			return found, nil
		}
	}
	return nil, tools.Errorf(tools.Failed, "%s answered with neither a task nor a message%s", netguard.Redact(got.from), after(string(got.body))).
		WithHint("check the URL with a2a_discover")
}

// summarise returns nil for what is neither a task nor a message.
func (r route) summarise(answer *wireAnswer) *result {
	out := &result{Session: cmp.Or(answer.ContextID, answer.SessionID), Protocol: r.version}
	var content gathering
	switch {
	case answer.Status != nil:
		out.Task, out.State = answer.ID, stateName(answer.Status.State)
		for _, artifact := range answer.Artifacts {
			content.add(r, &artifact)
		}
		if said := answer.Status.Message; said != nil {
			before := len(content.texts)
			content.add(r, said)
			out.note = strings.Join(content.texts[before:], "\n")
			if out.note == strings.Join(content.texts[:before], "\n") {
				content.texts = content.texts[:before]
			}
		}
		if last := len(answer.History) - 1; content.empty() && last >= 0 && strings.HasSuffix(strings.ToLower(answer.History[last].Role), "agent") {
			content.add(r, &answer.History[last])
		}
	case answer.Parts != nil || answer.Content != nil || answer.MessageID != "":
		out.Task, out.State, out.Message = answer.TaskID, completed, answer.MessageID
		content.add(r, &answer.wireContent)
	default:
		return nil
	}
	out.Text, out.Files = strings.Join(content.texts, "\n"), content.files
	if len(content.data) == 1 {
		out.Data = content.data[0]
	} else if content.data != nil {
		out.Data = jsontext.Of(content.data)
	}
	return out
}

// gathering sorts parts by their kind.
type gathering struct {
	texts []string
	data  []json.RawMessage
	files []file
}

func (g *gathering) empty() bool { return len(g.texts)+len(g.data)+len(g.files) == 0 }

func (g *gathering) add(r route, holder *wireContent) {
	for _, part := range append(holder.Parts, holder.Content...) {
		switch old := part.File; {
		case part.Text != "":
			g.texts = append(g.texts, part.Text)
		case old != nil:
			g.files = append(g.files, newFile(cmp.Or(old.Name, holder.Name), old.MimeType, cmp.Or(old.URI, old.FileWithURI), cmp.Or(old.Bytes, old.FileWithBytes)))
			if old.FileWithBytes != "" {
				g.files[len(g.files)-1].unwrap()
			}
		case part.Raw != "" || part.URL != "":
			g.files = append(g.files, newFile(cmp.Or(part.Filename, holder.Name), part.MediaType, part.URL, part.Raw))
		case part.Data != nil && string(part.Data) != "null":
			var wrapped struct{ Data json.RawMessage }
			if r.rest && r.version == v03 && decodeObject(part.Data, &wrapped) && wrapped.Data != nil {
				part.Data = wrapped.Data
			}
			g.data = append(g.data, bytes.ToValidUTF8(part.Data, []byte("\ufffd")))
		}
	}
}

// stateName gives every version's states the spelling of 0.3.
func stateName(state string) string {
	state = strings.ReplaceAll(strings.TrimPrefix(strings.ToLower(state), "task_state_"), "_", "-")
	switch state {
	case "cancelled":
		return canceled
	case "", "unspecified":
		return "unknown"
	}
	return plaintext.Fit(state, 40)
}

// decodeObject passes over fields of the wrong type, which real agents have.
func decodeObject(text []byte, into any) bool {
	err := json.Unmarshal(text, into)
	_, mistyped := errors.AsType[*json.UnmarshalTypeError](err)
	return isObject(text) && (err == nil || mistyped)
}

func isObject(text []byte) bool { return bytes.HasPrefix(text, []byte("{")) }

// after is an agent's words, on one short line, to follow a message of ours.
func after(said string) string {
	said = plaintext.OneLine(plaintext.Fit(said, 300))
	if said == "" {
		return ""
	}
	return ": " + said
}
