package media_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/media"
)

func Example() {
	workspace, err := os.MkdirTemp("", "workspace")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(workspace)
	_ = os.WriteFile(filepath.Join(workspace, "logo"), []byte(`<svg viewBox="0 0 64 32"/>`), 0o600)

	registry := tools.NewRegistry(tools.Options{})
	_ = registry.Add(media.New(media.Options{Workspace: workspace})...)
	reply := registry.Call(context.Background(), tools.Principal{Origin: tools.CLI}, tools.Request{Tool: "image_analyze", Args: []byte(`{"path": "logo"}`)})
	fmt.Println(string(reply.Result))
	// Output: {"path":"logo","bytes":26,"kind":"image","format":"svg","width":64,"height":32}
}
