package composio

import (
	"context"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

// account names its fields one by one, because Composio's record also holds the account's tokens.
type account struct {
	ID       string `json:"connected_account_id"`
	App      string `json:"app"`
	Status   string `json:"status"`
	Reason   string `json:"status_reason,omitempty"`
	Disabled bool   `json:"disabled,omitempty"`
}

type accountList struct {
	EntityID string    `json:"entity_id"`
	Accounts []account `json:"accounts"`
	Next     string    `json:"next_cursor,omitempty"`
}

func (c client) listAccounts(ctx context.Context, args arguments) (accountList, error) {
	type item struct {
		ID, Status string
		Reason     string `json:"status_reason"`
		Disabled   bool   `json:"is_disabled"`
		Toolkit    toolkit
	}
	items, next, err := getPage[item](ctx, c, "connected_accounts", map[string]string{"toolkit_slugs": args.App, "user_ids": args.EntityID, "cursor": args.Cursor})
	if err != nil {
		return accountList{}, err
	}
	list := accountList{EntityID: args.EntityID, Accounts: []account{}, Next: next}
	for _, item := range items {
		if item.ID == "" {
			return accountList{}, c.Strange()
		}
		list.Accounts = append(list.Accounts, account{item.ID, item.Toolkit.Slug, item.Status, c.Quote(item.Reason), item.Disabled})
	}
	return list, nil
}

type link struct {
	URL       string `json:"redirect_url"`
	AccountID string `json:"connected_account_id"`
	ExpiresAt string `json:"expires_at,omitempty"`
	Note      string `json:"note"`
}

func (c client) connect(ctx context.Context, args arguments) (made link, err error) {
	config := strings.TrimSpace(args.AuthConfigID)
	if config == "" {
		if config, err = c.authConfig(ctx, args.App); err != nil {
			return made, err
		}
	}
	if _, err := c.post(ctx, "connected_accounts/link", map[string]string{"auth_config_id": config, "user_id": args.EntityID}, &made); err != nil {
		return made, err
	}
	if made.URL == "" {
		return made, c.Strange()
	}
	made.Note = "the account's owner must open redirect_url in a browser, and sign in"
	return made, nil
}

// authConfig finds how an app's accounts sign in. It does not choose among
// several, because they differ in what they give access to.
func (c client) authConfig(ctx context.Context, app string) (string, error) {
	type item struct {
		ID, Name, Status string
		Toolkit          toolkit
	}
	items, _, err := getPage[item](ctx, c, "auth_configs", map[string]string{"toolkit_slug": app})
	if err != nil {
		return "", err
	}
	var id string
	var choices []string
	for _, item := range items {
		if item.Status != "DISABLED" && strings.EqualFold(item.Toolkit.Slug, app) {
			id, choices = item.ID, append(choices, item.ID+" ("+item.Name+")")
		}
	}
	switch len(choices) {
	case 0:
		return "", tools.Errorf(tools.NotFound, "the Composio project has no enabled auth config for %s", names.Quote(app)).WithHint("make one in Composio's dashboard")
	case 1:
		return id, nil
	}
	return "", tools.Errorf(tools.InvalidArgs, "%s has %d auth configs", names.Quote(app), len(choices)).
		WithHint("give one as auth_config_id: %s", c.Quote(strings.Join(choices, ", ")))
}
