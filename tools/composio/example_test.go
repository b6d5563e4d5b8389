package composio_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/composio"
)

func Example() {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"successful": true, "data": {"number": 7}}`)
	}))
	defer api.Close()

	family, err := composio.New(composio.Options{APIKey: "ak_example", BaseURL: api.URL})
	if err != nil {
		panic(err)
	}
	registry := tools.NewRegistry(tools.Options{})
	if err := registry.Add(family...); err != nil {
		panic(err)
	}
	request := tools.Request{Tool: "composio", Args: []byte(`{"action": "execute", "tool_slug": "GITHUB_CREATE_AN_ISSUE", "params": {"title": "The pump stopped"}}`)}
	fmt.Println(registry.Call(context.Background(), tools.Principal{Origin: tools.CLI, Model: true}, request).Error.Code)
	fmt.Println(string(registry.Call(context.Background(), tools.Principal{Origin: tools.CLI}, request).Result))
	// Output:
	// denied
	// {"successful":true,"data":{"number":7}}
}
