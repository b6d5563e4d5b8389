//go:build realmodel

package agent_test

import (
	"cmp"
	"os"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/agent/openai"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

// realOptions name a server that the person who runs the test has started.
func realOptions(t *testing.T) openai.Options {
	t.Helper()
	url := os.Getenv("EDGECLAW_TEST_MODEL_URL")
	if url == "" {
		testenv.Unsupported(t, "EDGECLAW_TEST_MODEL_URL does not name a model server")
	}
	return openai.Options{
		BaseURL: url,
		Model:   cmp.Or(os.Getenv("EDGECLAW_TEST_MODEL_NAME"), "default"),
		APIKey:  os.Getenv("EDGECLAW_TEST_MODEL_KEY"),
	}
}

func realRig(t *testing.T, options openai.Options) *rig {
	t.Helper()
	client, err := openai.New(options)
	if err != nil {
		t.Fatal(err)
	}
	return rigWith(t, agent.Options{Model: client}, tools.Policy{}, sensor())
}

func TestRealModelRemembersASession(t *testing.T) {
	rig := realRig(t, realOptions(t))
	t.Log(rig.answer(t.Context(), "shed", "Hello, my name is Marisol.").Text)
	if text := rig.answer(t.Context(), "shed", "What is my name?").Text; !strings.Contains(text, "Marisol") {
		t.Errorf("the answer is %q", text)
	}
}

func TestRealModelCallsAToolAndUsesItsResult(t *testing.T) {
	got := realRig(t, realOptions(t)).answer(t.Context(), "", "Call analog_read with pin A0 and tell me the value.")
	t.Logf("%s\n%+v", got.Text, got.ToolLogs)
	if len(got.ToolLogs) == 0 || !got.ToolLogs[0].Success || !strings.Contains(got.Text, "417") {
		t.Error("want a call of analog_read, and its 417 in the answer")
	}
}

func TestRealServerRefusalsAreExplained(t *testing.T) {
	for _, test := range []struct {
		name   string
		change func(*testing.T, *openai.Options)
		prompt string
		code   tools.Code
		want   string
	}{
		{"wrong path", func(_ *testing.T, o *openai.Options) { o.BaseURL += "/typo" }, "hi", tools.Unavailable, "no chat API"},
		{"wrong key", func(t *testing.T, o *openai.Options) {
			if o.APIKey == "" {
				t.Skip("the server takes no key")
			}
			o.APIKey = "not-the-right-key"
		}, "hi", tools.Unavailable, "refused the API key"},
		// About 32,000 tokens, so the server's context must be smaller than that.
		{"overflow", func(*testing.T, *openai.Options) {}, strings.Repeat("7;", 16000), tools.TooLarge, "does not fit"},
	} {
		t.Run(test.name, func(t *testing.T) {
			options := realOptions(t)
			test.change(t, &options)
			reply := realRig(t, options).prompt(t.Context(), person(), "", test.prompt)
			wantFailure(t, reply, test.code, test.want)
			t.Log(reply.Error.Message)
		})
	}
}
