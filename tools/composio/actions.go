package composio

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"

	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/internal/endpoint"
)

// latest must be asked for: the v3 API's default is each app's first version.
const latest = "latest"

type toolkit struct{ Slug string }

type action struct {
	Slug        string          `json:"tool_slug"`
	App         string          `json:"app"`
	Description string          `json:"description"`
	Required    json.RawMessage `json:"required,omitempty"`
	Params      json.RawMessage `json:"params,omitempty"` // a JSON schema
}

type actionList struct {
	Actions []action `json:"actions"`
	Next    string   `json:"next_cursor,omitempty"`
}

func (c client) listActions(ctx context.Context, args arguments) (actionList, error) {
	type item struct {
		Slug, Description string
		Toolkit           toolkit
		Input             json.RawMessage `json:"input_parameters"`
	}
	items, next, err := getPage[item](ctx, c, "tools", map[string]string{
		"toolkit_slug": args.App, "query": args.Query, "tool_slugs": args.Slug, "cursor": args.Cursor, "toolkit_versions": latest,
	})
	if err != nil {
		return actionList{}, err
	}
	list := actionList{Actions: []action{}, Next: next}
	for _, item := range items {
		if item.Slug == "" {
			return actionList{}, c.Strange()
		}
		listed := action{Slug: item.Slug, App: item.Toolkit.Slug, Description: item.Description, Params: item.Input}
		if args.Slug == "" { // whole schemas would fill a small model's context
			var schema struct{ Required json.RawMessage }
			_ = json.Unmarshal(item.Input, &schema) // an action may have none
			listed.Description, listed.Required, listed.Params = endpoint.Line(item.Description, 200), schema.Required, nil
		}
		list.Actions = append(list.Actions, listed)
	}
	return list, nil
}

type execution struct {
	Successful *bool           `json:"successful"`
	Data       json.RawMessage `json:"data"`
	Error      string          `json:"error,omitempty"`
	LogID      string          `json:"log_id,omitempty"`
}

func (c client) execute(ctx context.Context, args arguments) (done execution, _ error) {
	if args.Params == nil {
		args.Params = map[string]any{}
	}
	body := map[string]any{"arguments": args.Params, "user_id": args.EntityID, "version": latest}
	if args.AccountID != "" {
		body["connected_account_id"] = args.AccountID
	}
	answer, err := c.post(ctx, "tools/execute/"+args.Slug, body, &done)
	if err == nil && done.Successful == nil {
		err = c.Strange()
	}
	refused := answer.Status/100 == 4 && answer.Status != http.StatusRequestTimeout
	switch {
	case err != nil && answer.Reached && !refused:
		return done, tools.Errorf(tools.Interrupted, "%s may have run: %v", args.Slug, err).
			WithHint("look in the app, or in Composio's logs, before you execute it again")
	case err != nil:
		return done, err
	case !*done.Successful:
		return done, tools.Errorf(tools.Failed, "%s failed: %s", args.Slug, cmp.Or(c.Quote(done.Error), "Composio gave no reason")).
			WithHint(`action "list" with this tool_slug shows its params`).WithDetails(done)
	}
	return done, nil
}
