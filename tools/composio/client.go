package composio

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/internal/endpoint"
)

const pageSize = 20

type client struct{ *endpoint.Endpoint }

// getPage reads one page of a list. Empty filters are left out.
func getPage[T any](ctx context.Context, c client, path string, filters map[string]string) (items []T, next string, _ error) {
	query := url.Values{"limit": {strconv.Itoa(pageSize)}}
	for name, value := range filters {
		if value != "" {
			query.Set(name, value)
		}
	}
	answer, err := c.Ask(ctx, endpoint.Request{Path: path, Query: query, Header: http.Header{"Accept": {"application/json"}}})
	if err != nil {
		return nil, "", err
	}
	var page struct {
		Items *[10 * pageSize]*T // an array, so that a flood of items costs no memory
		Next  string             `json:"next_cursor"`
	}
	if err := c.decode(answer, &page); err != nil {
		return nil, "", err
	}
	if page.Items == nil {
		return nil, "", c.Strange()
	}
	for _, item := range page.Items {
		if item != nil {
			items = append(items, *item)
		}
	}
	return items, page.Next, nil
}

func (c client) post(ctx context.Context, path string, body, into any) (endpoint.Answer, error) {
	answer, err := c.Ask(ctx, endpoint.Request{
		Path: path, Body: jsontext.Of(body), Acts: true, Header: http.Header{"Accept": {"application/json"}, "Content-Type": {"application/json"}},
	})
	if err != nil {
		return answer, err
	}
	return answer, c.decode(answer, into)
}

func (c client) decode(answer endpoint.Answer, into any) error {
	if answer.Status/100 != 2 {
		return c.refusal(answer)
	}
	if json.Unmarshal(answer.Body, into) != nil {
		return c.Strange()
	}
	return nil
}

func (c client) refusal(answer endpoint.Answer) *tools.Error {
	var body struct {
		Error struct {
			Message string
			Errors  [5]string
			Fix     string `json:"suggested_fix"`
		}
	}
	_ = json.Unmarshal(answer.Body, &body) // without its words, the status still says something
	said := body.Error
	refusal := c.Refusal(answer, said.Message+" "+strings.Join(said.Errors[:], " "))
	if answer.Status == http.StatusNotFound && said.Message != "" {
		refusal = tools.Errorf(tools.NotFound, "%s", refusal.Message).WithHint(`the actions "list" and "list_accounts" show what there is`)
	}
	if said.Fix != "" && refusal.Code == tools.Failed {
		return refusal.WithHint("Composio says: %s", c.Quote(said.Fix))
	}
	return refusal
}
