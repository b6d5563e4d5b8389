// Package composio offers the composio tool, which acts in a person's mail,
// GitHub and other apps through Composio's v3 API.
//
// Executing an action needs the grant "composio:execute", so by default a model
// asks first. It is sent once, and fails with [tools.Interrupted] whenever it
// may have run.
package composio

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/internal/endpoint"
)

const (
	maxAnswer = 4 << 20
	maxParams = 1 << 20
)

// Options configure the composio tool.
type Options struct {
	// APIKey is the Composio project's. Without it the tool is switched off.
	APIKey string
	// EntityID is the user whose accounts a call means if it names none. The default is "default".
	EntityID string
	// BaseURL is the API's address, which may be a private one. The default is Composio's own.
	BaseURL string
	// Timeout limits one call. The default is a minute.
	Timeout time.Duration
	// Proxy chooses a request's proxy. The default is the environment's.
	Proxy func(*http.Request) (*url.URL, error)
	// Disabled switches the tool off.
	Disabled bool
}

type arguments struct {
	Action       string `json:"action" enum:"list,list_accounts,execute,connect"`
	App          string `json:"app,omitempty" max:"100" jsonschema:"such as gmail or github"`
	Query        string `json:"query,omitempty" max:"400" jsonschema:"words that narrow a list"`
	Slug         string `json:"tool_slug,omitempty" alias:"action_name" max:"200" jsonschema:"what to execute; with list, shows its params"`
	Params       object `json:"params,omitempty"`
	EntityID     string `json:"entity_id,omitempty" max:"200"`
	AuthConfigID string `json:"auth_config_id,omitempty" max:"200"`
	AccountID    string `json:"connected_account_id,omitempty" max:"200"`
	Cursor       string `json:"cursor,omitempty" max:"1000" jsonschema:"a list's next_cursor"`
	Execute      bool   `json:"execute,omitempty" grant:"true" jsonschema:"follows from action; leave it out"`
}

// object keeps its numbers as they were written, since an app's ids outgrow a float64.
type object map[string]any

func (o *object) UnmarshalJSON(text []byte) error {
	return jsontext.Decode(text, (*map[string]any)(o))
}

// New returns the composio tool. It touches nothing until the tool is called.
func New(options Options) ([]*tools.Tool, error) {
	api, err := endpoint.Endpoint{
		Name: "Composio", Setting: "base_url under [composio]", Default: "https://backend.composio.dev/api/v3",
		KeyHeader: "X-Api-Key", Key: options.APIKey, MaxAnswer: maxAnswer, Proxy: options.Proxy,
	}.At(options.BaseURL)
	if err != nil {
		return nil, err
	}
	limit := cmp.Or(options.Timeout, time.Minute)
	return []*tools.Tool{tools.New(tools.Spec[arguments]{
		Name:        "composio",
		Description: "Use apps such as Gmail, GitHub or Slack: list their actions, connect an account, execute an action.",
		Risk:        []tools.Class{tools.Net, tools.Write},
		Needs:       needs,
		Adapt:       adapt,
		Timeout:     limit + 5*time.Second, // the call's own limit comes first
		Available:   options.available,
	}, func(ctx context.Context, args arguments) (any, error) {
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		args.App = strings.ToLower(strings.TrimSpace(args.App))
		args.Slug = canonicalSlug(args.Slug)
		args.EntityID = cmp.Or(strings.TrimSpace(args.EntityID), strings.TrimSpace(options.EntityID), "default")
		switch c := (client{api}); args.Action {
		case "list":
			return c.listActions(ctx, args)
		case "list_accounts":
			return c.listAccounts(ctx, args)
		case "connect":
			return c.connect(ctx, args)
		default:
			return c.execute(ctx, args)
		}
	})}, nil
}

func (o Options) available() error {
	if o.Disabled {
		return tools.Errorf(tools.Unavailable, "Composio is switched off").WithHint("set enabled = true under [composio]")
	}
	if o.APIKey == "" {
		return tools.Errorf(tools.Unavailable, "there is no key for Composio").
			WithHint("name a variable with api_key_env under [composio], and set it in the environment that edgeclaw starts in")
	}
	return nil
}

// adapt ties the grant to the action, whatever the caller said of it.
func adapt(args map[string]any) error {
	executes := false
	for key, value := range args {
		switch text, _ := value.(string); names.Fold(key) {
		case "execute":
			delete(args, key)
		case "action":
			executes = executes || names.Fold(strings.TrimSpace(text)) == "execute"
			if names.Fold(text) == names.Fold("connected_accounts") {
				args[key] = "list_accounts"
			}
		}
	}
	if executes {
		args["execute"] = true
	}
	return nil
}

func needs(args arguments) (tools.Needs, error) {
	refuse := func(cause, fix string) (tools.Needs, error) {
		return tools.Needs{}, tools.Errorf(tools.InvalidArgs, "%s", cause).WithHint("%s", fix)
	}
	slug := canonicalSlug(args.Slug)
	switch executes := args.Action == "execute"; {
	case strings.Trim(slug, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") != "":
		return refuse("tool_slug may have only letters, digits, _ and -", `write it as action "list" does, such as GMAIL_SEND_EMAIL`)
	case executes != args.Execute:
		return refuse("the action is not plain text", `write it as "action": "execute"`)
	case executes && slug == "":
		return refuse("execute needs tool_slug", `action "list" with an app shows the slugs`)
	case len(jsontext.Of(args.Params)) > maxParams:
		return refuse("params is larger than the limit of 1 MiB", "send less")
	case args.Action == "connect" && strings.TrimSpace(args.App+args.AuthConfigID) == "":
		return refuse("connect needs app or auth_config_id", `add one, as in "app": "gmail"`)
	case executes || args.Action == "connect":
		return tools.Needs{All: []tools.Class{tools.Net, tools.Write}}, nil
	}
	return tools.Needs{All: []tools.Class{tools.Net}}, nil
}

// canonicalSlug turns gmail-send-email into GMAIL_SEND_EMAIL.
func canonicalSlug(slug string) string {
	return strings.ReplaceAll(strings.ToUpper(strings.TrimSpace(slug)), "-", "_")
}
