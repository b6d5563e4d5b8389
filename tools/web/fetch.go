package web

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

type fetchArgs struct {
	URL      string            `json:"url"`
	SaveAs   string            `json:"save_as,omitempty" alias:"path" jsonschema:"download it to this workspace file"`
	MaxBytes int               `json:"max_bytes,omitempty" default:"200000" min:"1"`
	Raw      bool              `json:"raw,omitempty" jsonschema:"keep the HTML"`
	Timeout  int               `json:"timeout_ms,omitempty" min:"1" max:"600000"`
	Method   string            `json:"method,omitempty" default:"GET" enum:"GET,HEAD,POST,PUT,PATCH,DELETE"`
	Headers  map[string]string `json:"headers,omitempty"`
	Body     string            `json:"body,omitempty"`
	Private  bool              `json:"allow_private,omitempty" grant:"true" jsonschema:"for the local network"`
}

type fetchResult struct {
	content
	Path   string `json:"path,omitempty"`
	SHA256 string `json:"sha256,omitempty"`
}

func (f *family) fetchTool() *tools.Tool {
	return tools.New(tools.Spec[fetchArgs]{
		Name:        "web_fetch",
		Description: "Read a web page as text, or download a file.",
		Risk:        []tools.Class{tools.Net, tools.Write},
		Needs: func(args fetchArgs) (tools.Needs, error) {
			if args.SaveAs != "" {
				return tools.Needs{All: []tools.Class{tools.Net, tools.Write}}, nil
			}
			return tools.Needs{All: []tools.Class{tools.Net}}, nil
		},
		Aliases: []tools.Alias{{Name: "rune@web-fetch", Adapt: adaptRune}},
		Adapt:   adaptBody,
		Timeout: maxTimeout + time.Minute, // the call's own limit comes first
	}, f.fetch)
}

func adaptRune(args map[string]any) error {
	for key := range args {
		if names.Fold(key) == names.Fold("max_bytes") {
			return nil
		}
	}
	args["max_bytes"] = 50_000
	return nil
}

// adaptBody takes a body that is JSON itself, as models write it.
func adaptBody(args map[string]any) error {
	switch body := args["body"].(type) {
	case map[string]any, []any:
		text, err := json.Marshal(body)
		args["body"] = string(text)
		return err
	}
	return nil
}

// planFetch holds whatever does more than read to http_request's rules, which it would
// otherwise be a way round.
func (f *family) planFetch(args fetchArgs) (exchange, error) {
	x, err := newExchange(args.Method, args.URL, args.Headers, args.Body, args.Private)
	if err != nil {
		return x, err
	}
	x.proxy, x.timeout, x.timeoutKey = f.Proxy, 20*time.Second, `"timeout_ms"`
	if args.SaveAs != "" {
		x.timeout = maxTimeout
	}
	x.timeout = cmp.Or(time.Duration(args.Timeout)*time.Millisecond, x.timeout)
	if len(f.Domains) > 0 {
		x.lists = []allowlist{{"web_fetch", f.Domains}}
	}
	if !x.onlyReads() {
		if err := f.requestsOn(); err != nil {
			return x, tools.Errorf(tools.Denied, "a method, body or header of your own needs [http_request], and %v", err).WithHint("%s", tools.AsError(err).Hint)
		}
		x.asRequest(f.Requests)
	}
	return x, x.permit(x.url)
}

func (f *family) fetch(ctx context.Context, args fetchArgs) (result fetchResult, err error) {
	x, err := f.planFetch(args)
	if err != nil {
		return result, err
	}
	if args.SaveAs != "" {
		return f.save(ctx, x, args.SaveAs)
	}
	a, err := f.receive(ctx, x, maxPage)
	defer a.body.close()
	if err == nil {
		result.content, err = f.present(ctx, a, args.MaxBytes, args.Raw || x.method == http.MethodHead)
	}
	return result, err
}
