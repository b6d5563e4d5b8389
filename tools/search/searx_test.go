package search

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

const serveSearx = `
import sqlite3
with sqlite3.connect("pages.db") as db:
    db.execute("create table pages (title, url, content)")
    db.execute("insert into pages values ('Soil & water', 'https://a.example/', 'soil at 20 °C')")
from searx.webapp import app
from werkzeug.serving import make_server
server = make_server("127.0.0.1", 0, app)
print(f"port {server.port} is open", flush=True)
server.serve_forever()
`

// Searx is the program that SearXNG was forked from, and has the same JSON API.
func TestAgainstSearx(t *testing.T) {
	testenv.File(t, "/usr/lib/python3/dist-packages/searx/webapp.py", "python3-searx")
	settings, err := filepath.Abs("testdata/searx.yml")
	testenv.Must(t, err)
	command := exec.Command("/usr/bin/python3", "-c", serveSearx)
	command.Dir, command.Env = t.TempDir(), []string{"SEARX_SETTINGS_PATH=" + settings}
	server := testenv.Start(t, command)
	server.Await(" is open")
	address := "http://127.0.0.1:" + regexp.MustCompile(`port (\d+) is open`).FindStringSubmatch(server.Output())[1]

	r := newRig(t, Options{Provider: "searxng", BaseURL: address + "/search/"}, ok(""))
	r.gives("web_search", `{"query": "20 °C"}`,
		`{"query":"20 °C","provider":"searxng","results":[{"rank":1,"title":"Soil & water","url":"https://a.example/","snippet":"soil at 20 °C"}]}`)
	// As commands, these would choose the broken engine, a language or a time-out.
	for _, query := range []string{"rock", "!b soil", "?b soil", ":en soil", "<9 soil"} {
		if found := r.finds("web_search", `{"query": "`+query+`"}`); len(found.Results) != 0 || found.Note != nothingMatches {
			t.Errorf("%s gave %v", query, found)
		}
	}
	r.fails("search_news", soil, enginesFailed, "broken (")
	if reply := r.call("web_search", `{"query": "soil", "timelimit": "y"}`); !reply.OK {
		t.Error(reply.Error)
	}
}
