package modelapi

import (
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/edgeclaw/edgeclaw/agent"
)

func TestThePiecesShownAddUpToTheAnswer(t *testing.T) {
	server, _ := serve(t)
	random := rand.New(rand.NewPCG(1, 2))
	words := []string{thinkStart, thinkEnd, "<", "<thi", " ", "\n", "é", "dry", secret, secret[:7], "s"}
	for range 20000 {
		var text, shown string
		for range random.IntN(8) {
			text += words[random.IntN(len(words))]
		}
		if thought, _, found := strings.Cut(text, "\n"+thinkEnd); found && !strings.Contains(thought, thinkStart) {
			continue // reasoning with no opening tag is shown
		}
		d := display{secrets: server.secrets, show: func(piece string) { shown += piece }}
		for piece := range slices.Chunk([]rune(text), 1+random.IntN(9)) {
			d.write(string(piece))
		}
		d.flush()
		if want := server.tidy(agent.Response{Text: text}).Text; shown != want || strings.Contains(shown, secret) {
			t.Fatalf("%q showed as %q, want %q", text, shown, want)
		}
	}
}

func TestAStandInKeyIsLeftInAnswers(t *testing.T) {
	server, err := New(API{}, Options{BaseURL: "http://127.0.0.1", Model: "m", APIKey: "ollama"})
	if err != nil || server.tidy(agent.Response{Text: "ollama pull"}).Text != "ollama pull" {
		t.Error("the answer was changed", err)
	}
}

func FuzzComplaint(f *testing.F) {
	f.Add([]byte(`{"error":{"message":"no ` + secret + `","code":429,"metadata":{"raw":{}}}}`))
	server, _ := serve(f)
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, failure := range []error{server.unreadable(exchange{}, body, ErrCutShort), server.refused(exchange{}, 500, readComplaint(body))} {
			if text := failure.Error(); strings.Contains(text, secret) || len(text) > 500 || !utf8.ValidString(text) {
				t.Fatalf("the error is %q", text)
			}
		}
	})
}

func TestAKeyIsMaskedAsJSONAndURLsSpellIt(t *testing.T) {
	const key = `sk/0123"456+789`
	server, err := New(API{}, Options{BaseURL: "http://127.0.0.1", Model: "m", APIKey: key})
	if err != nil {
		t.Fatal(err)
	}
	if body, err := server.encode([]string{key, "?key=" + url.QueryEscape(key)}); err != nil || string(body) != `["***","?key=***"]` {
		t.Errorf("the request is %s, %v", body, err)
	}
}
