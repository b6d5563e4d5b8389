package tools_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/tools"
)

type upload struct {
	Text string `json:"text,omitempty"`
	Data []byte `json:"data,omitempty"`
}

type lastAction struct{ tools.Action }

func (l *lastAction) Begin(action tools.Action) (func(*tools.Error), error) {
	l.Action = action
	return func(*tools.Error) {}, nil
}

func uploading(t testing.TB, options tools.Options, got *upload) *tools.Registry {
	t.Helper()
	return registry(t, options, tools.New(tools.Spec[upload]{Name: "upload", Risk: classes(tools.Write)},
		func(_ context.Context, args upload) (none, error) { *got = args; return none{}, nil }))
}

func TestLongArgumentsArriveAsEncodingJSONReadsThem(t *testing.T) {
	var got upload
	gate, random := uploading(t, tools.Options{}, &got), rand.New(rand.NewPCG(1, 2))
	parts := []string{`a`, `u`, `\\`, `\"`, `\n`, `\b\f\r\t\/`, `\u0000`, `\u00e9`, `\ud83d\ude00`, `\uD83D\uDE00`, `\ud83d`, `\ude00`, "é", "😀"}
	if reply := gate.Call(t.Context(), cli(), request("upload", `{"text":"`+strings.Repeat("a", 100_000)+"\xf0\x9f"+`"}`)); reply.OK {
		t.Error("half a character was taken")
	}
	for range 4 {
		var text strings.Builder
		for text.Len() < 100_000 {
			text.WriteString(parts[random.IntN(len(parts))])
		}
		data := []byte(text.String()[:30_000+random.IntN(3)])
		args := `{"text":"` + text.String() + `","data":"` + base64.StdEncoding.EncodeToString(data) + `"}`
		var want upload
		if err := json.Unmarshal([]byte(args), &want); err != nil {
			t.Fatal(err)
		}
		wantResult(t, gate.Call(t.Context(), cli(), request("upload", args)), "{}")
		if got.Text != want.Text || !bytes.Equal(got.Data, data) {
			t.Fatalf("got %d bytes of text and %d of data, want %d and %d", len(got.Text), len(got.Data), len(want.Text), len(data))
		}
	}
}

func TestAPersonIsShownAllOfALongTextAndTheRecordItsEnds(t *testing.T) {
	var asked, recorded lastAction
	gate := uploading(t, tools.Options{Auditor: &recorded, Approver: func(_ context.Context, action tools.Action) (bool, error) {
		asked.Action = action
		return true, nil
	}}, new(upload))
	args := `{"text":"start` + strings.Repeat("x", 300_000) + `end"}`
	wantResult(t, gate.CallWith(t.Context(), cli(), request("upload", args), tools.Terms{Ask: true}), "{}")
	if string(asked.Args) != args {
		t.Errorf("a person was shown %d of %d bytes", len(asked.Args), len(args))
	}
	if kept := string(recorded.Args); len(kept) > 256<<10 || !strings.HasPrefix(kept, `{"text":"300008 bytes: startx`) || !strings.HasSuffix(kept, `xend"}`) {
		t.Errorf("the record has %d bytes: %.40s", len(kept), kept)
	}
}

// What a call allocates should be little more than its long argument, once.
func BenchmarkLongArguments(b *testing.B) {
	for name, args := range map[string]string{
		"10 MB of text": `{"text":"` + strings.Repeat(strings.Repeat("x", 49)+`\n`, 200_000) + `"}`,
		"2 MB of data":  `{"data":"` + base64.StdEncoding.EncodeToString(make([]byte, 2_000_000)) + `"}`,
	} {
		b.Run(name, func(b *testing.B) {
			gate, call := uploading(b, tools.Options{Auditor: &lastAction{}}, new(upload)), request("upload", args)
			b.ReportAllocs()
			for b.Loop() {
				wantResult(b, gate.Call(b.Context(), cli(), call), "{}")
			}
		})
	}
}
