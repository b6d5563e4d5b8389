package mcp

import (
	"context"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/jsonrpc"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func sdkServer(t *testing.T, transport string) Settings {
	script, err := filepath.Abs("testdata/sdk_server.py")
	testenv.Must(t, err)
	if transport == "stdio" {
		return Settings{Name: "s", Endpoint: Endpoint{Command: testenv.SDKPython(t), Args: []string{script, transport}}}
	}
	process := testenv.Start(t, exec.Command(testenv.SDKPython(t), script, transport))
	process.Await(" is open")
	port := regexp.MustCompile(`port (\d+)`).FindStringSubmatch(process.Output())[1]
	return Settings{Name: "s", Endpoint: Endpoint{URL: "http://127.0.0.1:" + port + "/mcp/"}} // which it redirects
}

func TestRealSDKServer(t *testing.T) {
	for _, transport := range []string{"stdio", "http", "json"} {
		for _, version := range []string{jsonrpc.StatelessVersion, "2025-11-25"} {
			t.Run(transport+"/"+version, func(t *testing.T) {
				t.Parallel()
				r := newRig(t, sdkServer(t, transport))
				if version != jsonrpc.StatelessVersion {
					r.rememberProtocol(version)
					r.result("list_tools", "")
				}
				equal(t, r.result("add", `{"a":"40","b":2}`), `{"text":"42","structured":{"result":42}}`)
				equal(t, r.text("version", ""), version)
				contains(t, r.result("beds_water", `{"beds":[{"name":"leek","litres":1.5},{"name":"kål","litres":2}]}`),
					`"structured":{"litres":3.5,"name":"leek+kål"}`)
				r.fails("beds_water", `{"beds":[{"name":"leek"}]}`, tools.InvalidArgs, "litres")
				equal(t, r.text("route", `{"region":" Skåne\n"}`), " Skåne\n")
				r.fails("fail", "", tools.Failed, "the valve is stuck")
				path := regexp.MustCompile(`mcp/s/\w+\.png`).FindString(r.result("photo", ""))
				equal(t, string(testenv.Read(t, filepath.Join(r.home, "workspace", path))), "\x89PNG of a bed")
				if transport != "json" {
					checkProgressAndCancellation(t, r)
				}
				r.text("grow", "")
				testenv.Eventually(t, "the new tool", func() bool { return strings.Contains(r.names(), "harvest") })
				equal(t, r.text("harvest", ""), "ripe")
			})
		}
	}
}

func checkProgressAndCancellation(t *testing.T, r *rig) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var heard tools.Progress
	reply := r.callWith(tools.WithProgress(ctx, func(progress tools.Progress) { heard = progress; cancel() }), "wait", "")
	equal(t, reply.Error.Code, tools.Cancelled)
	equal(t, heard, tools.Progress{Stage: "working", Done: 1, Total: 3, Note: "soaking"})
	equal(t, r.text("await_cancellation", ""), "true")
}
