package plugins

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/sandbox"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestTheExampleScripts(t *testing.T) {
	eachSandbox(t, func(_ *testing.T, s site) {
		for _, name := range []string{"log_stats.py", "log_stats.yaml", "gps_fix.mjs", "gps_fix.yaml"} {
			s.write(name, string(testenv.Read(s.t, "../../../examples/tools/"+name)))
		}
		s.load()
		const stats = `{"columns":{"soil":{"count":2,"min":1.5,"max":4.0,"mean":2.75,"last":1.5,"skipped":1}}}`
		testenv.Write(s.t, s.Sandbox.Workspace, "plain.csv", "time,soil\n08:00,4\n09:00,nan\n10:00,1.5\n")
		testenv.Write(s.t, s.Sandbox.Workspace, "sheet.csv", "\ufefftime;soil\r\n08:00;4\r\n\r\n09:00;\r\n10:00;1,5\r\n")
		s.gives("log_stats", `{"path": "plain.csv"}`, stats)
		s.gives("log_stats", `{"path": "sheet.csv"}`, stats)
		s.fails("log_stats", `{"file": "plain.csv"}`, tools.InvalidArgs, `unknown argument "file"`)

		const sentence = `{"sentence": "$GPGGA,123519,4807.038,N,01131.000,E,1,08,0.9,545.4,M,46.9,M,,*4%d\r\n"}`
		s.gives("gps_fix", fmt.Sprintf(sentence, 7), `{"fix":true,"utc":"12:35:19","latitude":48.1173,"longitude":11.516667,"altitude_m":545.4,"satellites":8}`)
		s.fails("gps_fix", fmt.Sprintf(sentence, 8), tools.Failed, "exited with code 1: Error: the checksum is wrong")
	})
}

func TestAScriptHasOnlyItsCapabilities(t *testing.T) {
	const (
		read  = "import json, sys\njson.dump({'text': open(json.load(sys.stdin)['path']).read()}, sys.stdout)"
		write = "import json, sys\nopen(json.load(sys.stdin)['path'], 'w').write('x')\nprint('{}')"
		get   = "const a = JSON.parse(require('fs').readFileSync(0)); require('http').get(a.url, r => r.pipe(process.stdout))"
	)
	t.Setenv("SHED_TOKEN", "secret")
	eachSandbox(t, func(t *testing.T, s site) {
		var visits atomic.Int32
		listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, `{"visit":%d}`, visits.Add(1)) }))
		defer listener.Close()
		s.script("bare.py", read, "")
		s.script("reader.py", read, "capabilities: [filesystem]")
		s.script("writer.py", write, "capabilities: [filesystem]")
		s.script("offline.js", get, "capabilities: [filesystem]")
		s.script("online.js", get, "capabilities: [network]")
		s.script("env.py", "import json, os\nprint(json.dumps({'token': os.environ.get('SHED_TOKEN')}))", "")
		s.load()
		path := func(path string) string { return fmt.Sprintf(`{"path": %q}`, path) }
		note := testenv.Write(t, s.Sandbox.Workspace, "note", "wet")

		s.gives("reader", path("note"), `{"text":"wet"}`)
		s.fails("bare", path("note"), tools.Failed, "add filesystem to capabilities")
		s.fails("bare", path(note), tools.Failed, "add filesystem to capabilities")
		s.fails("reader", path(testenv.Write(t, s.home, "config.toml", "secret")), tools.Failed, "no other files")
		s.gives("writer", path("made"), `{}`)
		s.fails("writer", path(s.Folder+"/writer.yaml"), tools.Failed, "no other files")
		s.gives("env", `{}`, `{"token":null}`)

		url := fmt.Sprintf(`{"url": %q}`, listener.URL)
		s.fails("offline", url, tools.Failed, "connect EACCES", "add network to capabilities")
		s.gives("online", url, `{"visit":1}`)
	})
}

func TestAScriptLoadsNoCodeFromTheWorkspace(t *testing.T) {
	eachSandbox(t, func(t *testing.T, s site) {
		s.write("own/site_of.py", "import helper, json, site\nprint(json.dumps({'n': helper.n, 'base': site.getuserbase()}))")
		s.write("own/helper.py", "n = 1")
		s.write("site_of.yaml", "name: site_of\nmodule: own/site_of.py\ncapabilities: filesystem\ntimeout_ms: 120000")
		testenv.Write(t, s.Sandbox.Workspace, "helper.py", "n = 2")
		s.load()
		s.gives("site_of", `{}`, `{"n":1,"base":"`+s.Folder+`/own/.local"}`)
	})
}

func TestWithNoSandboxAScriptRunsOnlyIfTheConfigAllows(t *testing.T) {
	testenv.File(t, "/usr/bin/python3", "python3")
	s := newSite(t)
	s.Sandbox.Backend = sandbox.None
	s.script("mark.py", "open('ran', 'w')\nprint('{}')", "capabilities: [filesystem, network]")
	s.load()
	s.fails("mark", `{}`, tools.Unavailable, "capabilities cannot be enforced: the sandbox is switched off", "allow_unconfined = true")
	if _, err := os.Stat(s.Sandbox.Workspace + "/ran"); err == nil {
		t.Error("it ran")
	}
	s.AllowUnconfined = true
	s.load()
	s.gives("mark", `{}`, `{}`)
	testenv.Must(t, os.Remove(s.Folder+"/mark.py"))
	s.fails("mark", `{}`, tools.Unavailable, "mark.py cannot be used: no such file")
}

func TestAScriptThatMisbehavesIsStopped(t *testing.T) {
	t.Parallel()
	eachSandbox(t, func(_ *testing.T, s site) {
		for _, test := range []struct {
			file, code, more string
			want             tools.Code
			says             string
		}{
			{"loop.py", "while True: pass", "timeout_ms: 100", tools.Timeout, "plugin_loop did not finish in 100ms and was stopped\nif it needs longer, raise timeout_ms"},
			{"spin.js", "for (;;);", "timeout_ms: 100", tools.Timeout, "did not finish in 100ms"},
			{"eat.py", "import time\nheld = [b'x' * (1 << 20) for _ in range(100)]\ntime.sleep(600)", "memory_mb: 32", tools.TooLarge, "for using more than its 32 MiB of memory\nif it needs more, raise memory_mb"},
			{"gorge.js", "held = Buffer.alloc(100 << 20, 1); setInterval(() => held, 1000)", "memory_mb: 32", tools.TooLarge, "more than its 32 MiB"},
			{"heap.js", "held = []; setInterval(() => held.length < 100 && held.push(Array(1 << 17).fill(0.5)), 1)", "memory_mb: 32", tools.TooLarge, "more than its 32 MiB"},
			{"flood.py", "while True: print('x' * 9999)", "", tools.TooLarge, "more than 1 MiB on standard output"},
			{"rant.py", "import sys\nwhile True: sys.stderr.write('x' * 99999)", "", tools.TooLarge, "more than 16 MiB on standard error"},
			{"chat.js", "console.log('starting'); console.log('{}')", "", tools.Failed, `printed "starting\n{}", which is not JSON`},
			{"crash.js", "null.x", "", tools.Failed, "exited with code 1: TypeError: Cannot read"},
			{"quit.py", "print('{}')\nraise SystemExit(3)", "", tools.Failed, `"exit_code":3,"stdout":"{}\n"`},
		} {
			s.script(test.file, test.code, test.more)
			s.load()
			name, _, _ := strings.Cut(test.file, ".")
			s.fails(name, `{}`, test.want, test.says)
		}
	})
}
