package browser_test

import (
	"context"
	"fmt"
	"os"

	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/browser"
)

func Example() {
	// Nothing is started, or connected to, until browser_navigate is called.
	chromium := browser.New(browser.Options{Workspace: os.TempDir(), Endpoint: "http://127.0.0.1:9222"})
	defer chromium.Close()

	registry := tools.NewRegistry(tools.Options{})
	if err := registry.Add(chromium.Tools()...); err != nil {
		panic(err)
	}
	reply := registry.Call(context.Background(), tools.Principal{Origin: tools.CLI}, tools.Request{Tool: "browser_read_page"})
	fmt.Println(reply.Error.Message)
	// Output: this caller has no page open
}
