package web

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

type requestArgs struct {
	URL     string            `json:"url"`
	Method  string            `json:"method,omitempty" default:"GET" enum:"GET,HEAD,POST,PUT,PATCH,DELETE,OPTIONS"`
	Headers map[string]string `json:"headers,omitempty"`
	Body    string            `json:"body,omitempty"`
	Private bool              `json:"allow_private,omitempty" grant:"true" jsonschema:"for the local network"`
}

type requestResult struct {
	content
	Headers map[string]string `json:"headers"`
}

func (f *family) requestTool() *tools.Tool {
	return tools.New(tools.Spec[requestArgs]{
		Name:        "http_request",
		Description: "Call an HTTP API on an allowed domain.",
		Risk:        []tools.Class{tools.Net},
		Adapt:       adaptBody,
		Available:   f.requestsOn,
		Timeout:     maxTimeout + time.Minute,
	}, f.request)
}

func (f *family) requestsOn() error {
	const hint = `set enabled = true and allowed_domains = ["example.com"] under [http_request] in config.toml`
	switch {
	case !f.Requests.Enabled:
		return tools.Errorf(tools.Unavailable, "it is not enabled").WithHint(hint)
	case len(f.Requests.Domains) == 0:
		return tools.Errorf(tools.Unavailable, "it has no allowed domain").WithHint(hint)
	}
	return nil
}

func (x *exchange) asRequest(options RequestOptions) {
	x.lists, x.proxy = append(x.lists, allowlist{"http_request", options.Domains}), options.Proxy
	if x.body == "" || x.header.Get("Content-Type") != "" {
		return
	}
	if x.header.Set("Content-Type", "text/plain; charset=utf-8"); json.Valid([]byte(x.body)) && strings.ContainsAny(x.body, "{[") {
		x.header.Set("Content-Type", "application/json")
	}
}

func (f *family) request(ctx context.Context, args requestArgs) (result requestResult, err error) {
	x, err := newExchange(args.Method, args.URL, args.Headers, args.Body, args.Private)
	if err != nil {
		return result, err
	}
	x.timeout, x.timeoutKey = f.Requests.Timeout, "timeout_secs under [http_request]"
	x.asRequest(f.Requests)
	if err := x.permit(x.url); err != nil {
		return result, err
	}
	a, err := f.receive(ctx, x, f.Requests.MaxResponse)
	defer a.body.close()
	if err != nil {
		return result, err
	}
	result.Headers = maskHeaders(a.header)
	if result.content, err = f.present(ctx, a, maxReturned, true); err == nil && a.status >= http.StatusBadRequest {
		err = a.refusal().WithDetails(result)
	}
	return result, err
}

func maskHeaders(header http.Header) map[string]string {
	shown := map[string]string{}
	for name, values := range header {
		name = strings.ToLower(name)
		shown[name] = strings.Join(values, ", ")
		if names.IsCredential(name) {
			shown[name] = "***"
		}
	}
	return shown
}
