package search_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/search"
)

func Example() {
	searxng := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"results": [{"title": "BME280", "url": "https://example.com/bme280", "content": "A humidity sensor."}]}`)
	}))
	defer searxng.Close()

	family, err := search.New(search.Options{Provider: "searxng", BaseURL: searxng.URL})
	if err != nil {
		panic(err)
	}
	registry := tools.NewRegistry(tools.Options{})
	if err := registry.Add(family...); err != nil {
		panic(err)
	}
	reply := registry.Call(context.Background(), tools.Principal{Origin: tools.CLI}, tools.Request{Tool: "web_search", Args: []byte(`{"query": "bme280"}`)})
	fmt.Println(string(reply.Result))
	// Output: {"query":"bme280","provider":"searxng","results":[{"rank":1,"title":"BME280","url":"https://example.com/bme280","snippet":"A humidity sensor."}]}
}
