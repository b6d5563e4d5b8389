package pdf_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/pdf"
)

func Example() {
	workspace, err := os.MkdirTemp("", "workspace")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(workspace)
	const file = `%PDF-1.4
1 0 obj <</Type /Page /Contents 2 0 R>> endobj
2 0 obj <<>> stream
BT /F 12 Tf (Supply: 5 V) Tj ET
endstream endobj`
	if err := os.WriteFile(filepath.Join(workspace, "pump.pdf"), []byte(file), 0o600); err != nil {
		panic(err)
	}

	registry := tools.NewRegistry(tools.Options{})
	if err := registry.Add(pdf.New(pdf.Options{Workspace: workspace, Backend: "builtin"})...); err != nil {
		panic(err)
	}
	reply := registry.Call(context.Background(), tools.Principal{Origin: tools.CLI}, tools.Request{
		Tool: "pdf", Args: []byte(`{"path": "pump.pdf", "pages": "1"}`),
	})
	var result struct{ Text string }
	if err := json.Unmarshal(reply.Result, &result); err != nil {
		panic(reply.Error)
	}
	fmt.Println(result.Text)
	// Output: Supply: 5 V
}
