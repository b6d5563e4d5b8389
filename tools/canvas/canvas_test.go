package canvas

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/net/html"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func call(t *testing.T, workspace string, origin tools.Origin, args arguments) tools.Reply {
	registry := tools.NewRegistry(tools.Options{})
	testenv.Must(t, registry.Add(New(Options{Workspace: workspace})...))
	encoded, err := json.Marshal(args)
	testenv.Must(t, err)
	return registry.Call(t.Context(), tools.Principal{Origin: origin}, tools.Request{Tool: "rune__canvas-present", Args: encoded})
}

func TestAPageIsSavedUnderOurPolicyAndItsTitle(t *testing.T) {
	const title = `</title><script>1</script> & "é"`
	for _, body := range []string{"<h1>Soil</h1>", "\uFEFF<!doctype html>\r\n<html lang=cy><head><title>Other</title></head><body><h1>Soil</h1></body></html>"} {
		workspace := t.TempDir()
		var saved result
		testenv.Must(t, json.Unmarshal(call(t, workspace, tools.CLI, arguments{HTML: body, Title: title + "\x1b\n"}).Result, &saved))
		page := string(testenv.Read(t, filepath.Join(workspace, "output", "canvas_"+saved.ID+".html")))
		if saved.Size != len(page) || saved.Title != title || !strings.Contains(page, "<h1>Soil</h1>") || strings.Contains(page, "\uFEFF") {
			t.Errorf("got %+v for %q", saved, page)
		}
		tree, err := html.Parse(strings.NewReader(page))
		testenv.Must(t, err)
		var head strings.Builder
		testenv.Must(t, html.Render(&head, tree.LastChild.FirstChild))
		_, firstTitle, _ := strings.Cut(head.String(), "<title>")
		if !strings.Contains(html.UnescapeString(head.String()), "default-src 'none'") || !strings.HasPrefix(firstTitle, html.EscapeString(title)+"</title>") {
			t.Errorf("the head is %s", &head)
		}
	}
}

func TestARefusedPageIsNotSaved(t *testing.T) {
	for _, test := range []struct {
		origin tools.Origin
		html   string
		code   tools.Code
	}{
		{tools.CLI, `<a href="java&#9script:1">`, tools.InvalidArgs},
		{tools.CLI, strings.Repeat("a", maxHTML+1), tools.TooLarge},
		{tools.MQTT, "<p>", tools.Denied},
	} {
		workspace := t.TempDir()
		reply := call(t, workspace, test.origin, arguments{HTML: test.html})
		if left, _ := os.ReadDir(workspace); reply.OK || reply.Error.Code != test.code || len(left) > 0 {
			t.Errorf("%.40s: got %+v, and %v", test.html, reply, left)
		}
	}
}
