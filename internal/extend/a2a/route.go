package a2a

import (
	"cmp"
	"encoding/json"
	"net/url"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/jsonrpc"
	"github.com/edgeclaw/edgeclaw/internal/jsontext"
)

// The protocol's versions. 0.2 is spoken as 0.3 is.
const (
	v01 = "0.1"
	v03 = "0.3"
	v10 = "1.0"
)

type object = map[string]any

// route is an endpoint and the dialect that it speaks.
type route struct {
	url             *url.URL
	version, tenant string
	rest            bool
}

// request is a GET if it has no body.
type request struct {
	url  *url.URL
	body []byte
}

// outgoing is our message.
type outgoing struct {
	id, text string
	data     json.RawMessage
}

func guesses(endpoint *url.URL, versions ...string) (routes []route) {
	for _, version := range versions {
		routes = append(routes, route{url: endpoint, version: version})
	}
	return routes
}

func (r route) betterThan(other route) bool {
	if r.rest != other.rest {
		return other.rest
	}
	return r.version > other.version
}

// send asks for one message of history, where some agents leave their answer.
func (r route) send(m *outgoing, task, session string, blocking bool) request {
	if r.version == v01 {
		params := object{"id": cmp.Or(task, m.id), "sessionId": cmp.Or(session, m.id), "message": object{"role": "user", "parts": r.parts(m)}}
		return r.rpc("tasks/send", params)
	}
	message := object{"messageId": m.id}
	if task != "" {
		message["taskId"] = task
	}
	if session != "" {
		message["contextId"] = session
	}
	options := object{"historyLength": 1}
	params := object{"message": message, "configuration": options}
	switch {
	case r.version == v10:
		message["role"], message["parts"], options["returnImmediately"] = "ROLE_USER", r.parts(m), !blocking
	case r.rest:
		message["role"], message["content"], options["blocking"] = "ROLE_USER", r.parts(m), blocking
	default:
		message["kind"], message["role"], message["parts"], options["blocking"] = "message", "user", r.parts(m), blocking
		options["acceptedOutputModes"] = []string{} // 0.2 requires it, and empty is any.
	}
	if r.rest {
		return request{r.path("message:send"), jsontext.Of(params)}
	}
	return r.rpc(r.method("SendMessage", "message/send"), params)
}

func (r route) parts(m *outgoing) (parts []object) {
	add := func(kind string, content any) {
		part := object{kind: content}
		switch {
		case r.version == v01:
			part["type"] = kind
		case r.version == v03 && !r.rest:
			part["kind"] = kind
		case r.version == v03 && kind == "data":
			part[kind] = object{kind: content}
		}
		parts = append(parts, part)
	}
	if strings.TrimSpace(m.text) != "" {
		add("text", m.text)
	}
	if m.data != nil {
		add("data", m.data)
	}
	return parts
}

func (r route) get(task string) request {
	if !r.rest {
		return r.rpc(r.method("GetTask", "tasks/get"), object{"id": task, "historyLength": 1})
	}
	address := r.path("tasks/" + segment(task))
	address.RawQuery = strings.TrimPrefix(address.RawQuery+"&historyLength=1", "&")
	return request{url: address}
}

func (r route) cancel(task string) request {
	if r.rest {
		return request{r.path("tasks/" + segment(task) + ":cancel"), []byte("{}")}
	}
	return r.rpc(r.method("CancelTask", "tasks/cancel"), object{"id": task})
}

func (r route) method(current, older string) string {
	if r.version == v10 {
		return current
	}
	return older
}

func (r route) rpc(method string, params object) request {
	if r.tenant != "" && r.version == v10 {
		params["tenant"] = r.tenant
	}
	return request{r.url, jsontext.Of(jsonrpc.Request(json.RawMessage(`"1"`), method, params))}
}

func (r route) path(escaped string) *url.URL {
	switch {
	case r.version == v03:
		escaped = "v1/" + escaped
	case r.tenant != "":
		escaped = segment(r.tenant) + "/" + escaped
	}
	return below(r.url, escaped)
}

// segment escapes an id so that it is neither a way up nor a verb, as in "7:cancel".
func segment(id string) string {
	return strings.NewReplacer("..", "%2E%2E", ":", "%3A").Replace(url.PathEscape(id))
}
