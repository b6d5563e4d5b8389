package skills

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/netguard"
	"github.com/edgeclaw/edgeclaw/tools"
)

const methods = "GET HEAD POST PUT PATCH DELETE OPTIONS"

// Request is what a tool of kind http sends.
type Request struct {
	Method  string
	URL     *url.URL
	Headers map[string]string
	Body    string
	Timeout time.Duration
	// Untrusted is true if its skill may not use the config's private hosts.
	Untrusted bool
}

// request is a template, cut where its arguments are escaped differently. The server
// takes none.
type request struct {
	server, path, query string
	// method is empty if the caller chooses.
	method   string
	headers  map[string]string
	declared parameters
	// variables are those of the environment that it names.
	variables []string
}

func compileRequest(template, method string, headers map[string]string, declared parameters) (*request, parameters, error) {
	parts := regexp.MustCompile(`^((?i:https?)://[^/?#]+)([^?#]*)([^#]*)`).FindStringSubmatch(template)
	if parts == nil {
		return nil, nil, badTemplate("start it with https:// and the server's name", "the command of an http tool must be a URL")
	}
	r := &request{server: parts[1], path: parts[2], query: parts[3], method: method, headers: headers, declared: declared}
	var used parameters
	note := func(template string) string {
		return r.expand(template, func(name string) string { used.use(name, declared); return "1" }, func(name string) string {
			r.variables = append(r.variables, name)
			return "1"
		})
	}
	sample := note(r.server)
	if len(used) > 0 {
		return nil, nil, badTemplate("write the host out and put a / after it, or take it from a variable, as in ${PLUG_HOST}",
			"the argument %q could change the URL's host", used[0].name)
	}
	if _, err := netguard.Parse(sample + note(r.path) + note(r.query)); err != nil {
		return nil, nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		note(headers[name])
	}
	if used.find("method") >= 0 || used.find("body") >= 0 {
		return nil, nil, badTemplate("rename the placeholder", `"method" and "body" are arguments of every http tool`)
	}
	if method == "" {
		used = append(used, parameter{name: "method", optional: true, fallback: http.MethodGet, choices: strings.Fields(methods)})
	}
	if method != http.MethodGet && method != http.MethodHead {
		used = append(used, parameter{name: "body", optional: true})
	}
	return r, used, nil
}

// expand fills in arguments and ${VARIABLES} in one pass, so that neither can bring the other.
func (r *request) expand(template string, argument, variable func(name string) string) string {
	return placeholderPattern().ReplaceAllStringFunc(template, func(match string) string {
		name := strings.Trim(match, "${} ")
		if match[0] == '$' && r.declared.find(name) < 0 {
			return variable(name)
		}
		return argument(name)
	})
}

func (r *request) build(values, env map[string]string) (built Request, err error) {
	variable := func(name string) string { return env[name] }
	escape := func(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
	argument := func(name string) string { return escape(values[name]) }
	var segments []string
	for template := range strings.SplitSeq(r.path, "/") {
		segment := r.expand(template, argument, variable)
		if segment != template && (segment == "." || segment == "..") {
			return built, tools.Errorf(tools.InvalidArgs, "an argument in a URL's path cannot be %q", segment).WithHint("give a name")
		}
		segments = append(segments, segment)
	}
	query := strings.ReplaceAll(r.expand(r.query, argument, func(name string) string { return escape(env[name]) }), " ", "%20")
	built = Request{Method: cmp.Or(r.method, values["method"]), Body: values["body"], Headers: map[string]string{}}
	if built.URL, err = netguard.Parse(r.expand(r.server, argument, variable) + strings.Join(segments, "/") + query); err != nil {
		return built, err
	}
	for name, template := range r.headers {
		built.Headers[name] = r.expand(template, func(name string) string { return values[name] }, variable)
		if strings.ContainsFunc(built.Headers[name], unicode.IsControl) {
			return built, tools.Errorf(tools.InvalidArgs, "the header %s would hold a line break or control character", names.Quote(name)).
				WithHint("keep its argument to one line")
		}
	}
	return built, nil
}

func (l *Library) requestTool(s *skill, c *command) *tools.Tool {
	build := func(args json.RawMessage) (Request, error) {
		values, err := c.parameters.values(args)
		if err != nil {
			return Request{}, err
		}
		return c.request.build(values, l.variables(s))
	}
	return tools.New(tools.Spec[json.RawMessage]{
		Name: c.name, Description: c.description, Risk: c.classes(tools.Net), Timeout: c.timeout + time.Minute,
		Needs: func(args json.RawMessage) (tools.Needs, error) {
			_, err := build(args)
			return tools.Needs{}, err
		},
		Adapt: func(args map[string]any) error {
			if method, ok := args["method"].(string); ok {
				args["method"] = strings.ToUpper(method)
			}
			return c.parameters.adapt(args)
		},
		Available: func() error { return l.unmet(s, c.request.variables...).err() },
	}, func(ctx context.Context, args json.RawMessage) (json.RawMessage, error) {
		request, err := build(args)
		if err != nil {
			return nil, err
		}
		request.Timeout, request.Untrusted = c.timeout, s.origin.Untrusted
		result, err := l.options().Send(ctx, request)
		secrets := maskerOf(l.variables(s))
		return secrets.json(result), secrets.failure(err)
	})
}
