package mqtt

import (
	"bytes"
	"encoding/json"
	"errors"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/tools"
)

const example = `{"id": "a1", "tool": "NAME", "args": {…}}`

// wrapping is what shells and editors leave in front of a message.
const wrapping = "\"'`‘’“”\\ \t\r\n\ufeff"

func requestKeys() []string {
	return []string{"id", "tool", "args", "prompt", "session", "expires", "cancel", "keep"}
}

// parseRequest reads a message from a cmd topic. With an error, the request
// holds only the id to answer to, if there is one. An id is always valid in a topic.
func parseRequest(payload []byte) (Command, error) {
	text := bytes.TrimSpace(plaintext.Clean(payload))
	refuse := func(err *tools.Error) (Command, error) {
		return Command{Request: tools.Request{ID: salvageID(text)}}, err
	}
	switch {
	case len(text) == 0:
		return refuse(badRequest("the message is blank").WithHint("send %s, or a prompt as plain text", example))
	case !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0:
		return refuse(badRequest("the message is not UTF-8 text").
			WithHint(`save it as UTF-8; a file goes inside a request, as base64`))
	case !meantAsJSON(text):
		return Command{Request: tools.Request{Prompt: string(text)}}, nil
	case text[0] == '[':
		return Command{}, badRequest("the message is a list, not a request").
			WithHint("send each request as a message of its own: %s", example)
	case text[0] != '{':
		first, _ := utf8.DecodeRune(text)
		return refuse(badRequest("the message looks like JSON, but starts with %c", first).
			WithHint("a request starts with { and ends with }: check the shell's quoting, or send a file with mosquitto_pub -f"))
	}
	request, err := parseObject(text)
	if err != nil {
		return refuse(err)
	}
	return request, nil
}

// meantAsJSON tells a mangled request from a prompt. Taking one for the other
// would have a model guess at a command.
func meantAsJSON(text []byte) bool {
	inner := bytes.TrimLeft(text, wrapping)
	if rest, isList := bytes.CutPrefix(inner, []byte("[")); isList {
		// "[urgent] check the pump" is a prompt.
		return json.Valid(text) || bytes.HasPrefix(bytes.TrimLeft(rest, wrapping), []byte("{"))
	}
	key, _, isMember := bytes.Cut(inner, []byte(`":`))
	lostItsBrace := isMember && slices.ContainsFunc(requestKeys(), func(known string) bool { return bytes.EqualFold(key, []byte(known)) })
	return lostItsBrace || bytes.HasPrefix(inner, []byte("{"))
}

// parseObject goes member by member, because json.Unmarshal would let a second
// "tool" quietly replace the first.
func parseObject(text []byte) (request Command, _ *tools.Error) {
	if !json.Valid(text) {
		return request, brokenJSON(json.Unmarshal(text, new(struct{})))
	}
	var seen []string
	for name, value := range members(text) {
		var key string
		_ = setText(&key, "", name) // the text is valid, so a name is a string
		if key = strings.ToLower(key); slices.Contains(seen, key) {
			return request, badRequest("the request has %q twice", key).WithHint("give it once")
		}
		seen = append(seen, key)
		if err := setMember(&request, key, value); err != nil {
			return request, err
		}
	}
	if request.Keep != "" && (request.Tool+request.Prompt+request.Cancel != "" || request.Args != nil || request.Keep == request.ID) {
		return request, badRequest(`a request with "keep" needs an id of its own, and nothing to run or cancel`).
			WithHint(`send {"id": "k1", "keep": "a1"}, with a later "expires" if a1 has one`)
	}
	if request.Cancel != "" && (request.Tool != "" || request.Prompt != "" || request.Args != nil) {
		return request, badRequest(`the request has "cancel" and also something to run`).
			WithHint(`send {"id": "c1", "cancel": "a1"} alone`)
	}
	return request, nil
}

// members yields the names and values of a valid JSON object, as parts of its text.
// A [json.Decoder] would copy each twice, and a value can be a whole firmware file.
func members(object []byte) iter.Seq2[json.RawMessage, json.RawMessage] {
	return func(yield func(name, value json.RawMessage) bool) {
		start, colon, depth, quoted := 1, 0, 0, false
		for i := 1; i < len(object); i++ {
			switch b := object[i]; {
			case b == '\\':
				i++
			case b == '"':
				quoted = !quoted
			case quoted:
			case b == '{' || b == '[':
				depth++
			case depth > 0:
				if b == '}' || b == ']' {
					depth--
				}
			case b == ':':
				colon = i
			case (b == ',' || b == '}') && colon > 0:
				if !yield(bytes.TrimSpace(object[start:colon]), bytes.TrimSpace(object[colon+1:i])) {
					return
				}
				start = i + 1
			}
		}
	}
}

func setMember(request *Command, key string, value json.RawMessage) (err *tools.Error) {
	switch key {
	case "id":
		return setID(&request.ID, key, value)
	case "keep":
		return setID(&request.Keep, key, value)
	case "cancel":
		return setID(&request.Cancel, key, value)
	case "expires":
		request.Expires, err = parseExpires(value)
		return err
	case "tool":
		return setText(&request.Tool, key, value)
	case "prompt":
		return setText(&request.Prompt, key, value)
	case "session":
		return setText(&request.Session, key, value)
	case "args":
		request.Args = value
		return nil
	}
	unknown := badRequest("the request has an unknown key %s", names.Quote(key))
	hint := names.Suggest(key, requestKeys())
	if names.Nearest(key, requestKeys()) == "" {
		hint += `; a tool's arguments go inside "args"`
	}
	return unknown.WithHint("%s", hint)
}

func setID(id *string, key string, value json.RawMessage) *tools.Error {
	if isNumber := value[0] == '-' || '0' <= value[0] && value[0] <= '9'; isNumber {
		*id = string(value)
	} else if err := setText(id, key, value); err != nil || *id == "" {
		return err
	}
	if err := names.CheckID(*id); err != nil {
		return badRequest("the id %v", err).WithHint("the id becomes part of the reply's topic; nothing was run")
	}
	return nil
}

func setText(field *string, key string, value json.RawMessage) *tools.Error {
	if value[0] == '"' && bytes.IndexByte(value, '\\') < 0 {
		*field = string(value[1 : len(value)-1])
	} else if json.Unmarshal(value, field) != nil {
		return badRequest("%q must be a string, not %s", key, names.Quote(string(value))).WithHint("send %s", example)
	}
	return nil
}

func brokenJSON(cause error) *tools.Error {
	err := badRequest("the message is not valid JSON: %v", cause)
	if syntax, ok := errors.AsType[*json.SyntaxError](cause); ok {
		err = badRequest("the message is not valid JSON at byte %d: %v", syntax.Offset, cause)
	}
	return err.WithHint("send %s; in a shell, put it in single quotes", example)
}

func badRequest(format string, args ...any) *tools.Error {
	return tools.Errorf(tools.BadRequest, format, args...)
}
