package web_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/web"
)

func Example() {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "<html><nav>Home</nav><h1>Pump</h1><ul><li>Supply: 12 V</ul>")
	}))
	defer site.Close()

	registry := tools.NewRegistry(tools.Options{})
	if err := registry.Add(web.New(web.Options{})...); err != nil {
		panic(err)
	}
	reply := registry.Call(context.Background(), tools.Principal{Origin: tools.CLI}, tools.Request{
		Tool: "web_fetch", Args: fmt.Appendf(nil, `{"url": %q, "allow_private": true}`, site.URL),
	})
	var result struct{ Body string }
	if err := json.Unmarshal(reply.Result, &result); err != nil {
		panic(reply.Error)
	}
	fmt.Println(result.Body)
	// Output:
	// # Pump
	//
	// - Supply: 12 V
}
