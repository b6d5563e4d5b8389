package mcp

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/jsonrpc"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

// fake is this test program as a stdio server with some manner.
func fake(t testing.TB, manner string) Settings {
	self, err := os.Executable()
	testenv.Must(t, err)
	return Settings{Name: "s", Endpoint: Endpoint{Command: self, Args: []string{"serve", manner}, Env: map[string]string{"GORACE": "atexit_sleep_ms=0"}}}
}

type asked struct {
	ID     json.RawMessage
	Method string
	Params struct {
		Name, Cursor, RequestState string
		Arguments                  struct{ Text string }
	}
}

func (a asked) answer(result string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, a.ID, result)
}

func (a asked) refuse(code int) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":"no","data":{"supported":["2031-01-01"]}}}`, a.ID, code)
}

func (a asked) say(text string) string {
	quoted, _ := json.Marshal(text)
	return a.answer(`{"content":[{"type":"text","text":` + string(quoted) + `}]}`)
}

func hello(version string) string {
	return `{"protocolVersion":"` + version + `","capabilities":{"tools":{}}}`
}

func serveStdio(manner string) {
	log, _ := os.OpenFile("log", os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	fmt.Fprintln(log, "start")
	switch manner {
	case "broken":
		fmt.Fprint(os.Stderr, strings.Repeat("noise\n", 100_000), "\x1b[31mno module named soil, key ", os.Getenv("KEY"))
		os.Exit(3)
	case "flood":
		fmt.Print(strings.Repeat("y\n", 2*maxRubbish))
		time.Sleep(time.Hour)
	case "mute":
		time.Sleep(time.Hour)
	case "stubborn":
		// The lock is held for as long as the server or its helper lives.
		_ = syscall.Flock(int(log.Fd()), syscall.LOCK_EX)
		helper := exec.Command("sleep", "3600")
		helper.ExtraFiles = []*os.File{log}
		_ = helper.Start()
	}
	fmt.Print("\ufeffServer ready\r\n\r\n")
	second := "hang crash huge read env later ask grow"
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var a asked
		_ = json.Unmarshal(lines.Bytes(), &a)
		fmt.Fprintln(log, strings.TrimSpace(a.Method+" "+a.Params.Name))
		var out string
		switch what := strings.TrimSpace(a.Method + " " + a.Params.Name); {
		case a.ID == nil || a.Method == "":
		case manner == "future":
			out = a.refuse(jsonrpc.UnsupportedVersion)
		case what == "server/discover" && manner == "fragile":
			os.Exit(1)
		case what == "server/discover" && manner == "deaf":
		case what == "server/discover" && manner == "stateless":
			out = a.answer(`{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}`)
		case what == "initialize" && strings.HasPrefix(manner, "20"):
			out = a.answer(hello(manner))
		case what == "initialize" && manner != "stateless":
			out = a.answer(hello("2025-06-18"))
		case what == listMethod && a.Params.Cursor == "":
			out = a.answer(`{"nextCursor":"2","tools":[{"name":"echo","description":"Say\n it.","annotations":{"readOnlyHint":true},
				"inputSchema":{"type":"object","properties":{"text":{"type":"string"}},"required":["text"]}}]}`)
			out = strings.ReplaceAll(out, "\n", "")
		case what == listMethod:
			out = a.answer(`{"tools":[{"name":"` + strings.ReplaceAll(second, " ", `"},{"name":"`) + `"}]}`)
		case what == "tools/call echo":
			out = `{"jsonrpc":"2.0","id":"p","method":"ping"}` + "\n[" + a.say(a.Params.Arguments.Text) + "]"
		case what == "tools/call hang":
			if a.Params.Arguments.Text == "wholly" {
				time.Sleep(time.Hour)
			}
		case what == "tools/call crash" && manner == "greedy":
			hoard := bytes.Repeat([]byte("x"), 200<<20)
			time.Sleep(time.Hour)
			out = a.say(string(hoard))
		case what == "tools/call crash":
			fmt.Fprintln(os.Stderr, "out of compost")
			os.Exit(7)
		case what == "tools/call huge":
			out = a.say(strings.Repeat("x", maxMessage))
		case what == "tools/call read":
			text, err := os.ReadFile(a.Params.Arguments.Text)
			out = a.say(fmt.Sprint(string(text), err))
		case what == "tools/call env":
			out = a.say(strings.Join(os.Environ(), " "))
		case what == "tools/call later" && a.Params.RequestState == "":
			out = a.answer(`{"resultType":"input_required","requestState":"half"}`)
		case what == "tools/call later":
			out = a.say("from " + a.Params.RequestState)
		case what == "tools/call ask":
			out = a.answer(`{"resultType":"input_required","inputRequests":{"q":{"method":"elicitation/create"}}}`)
		case what == "tools/call grow":
			second = "grown"
			out = `{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}` + "\n" + a.say("")
		default:
			out = a.refuse(-32601)
		}
		fmt.Print(out, "\r\n")
	}
	fmt.Fprintln(log, "end")
	if manner == "stubborn" {
		time.Sleep(time.Hour)
	}
}
