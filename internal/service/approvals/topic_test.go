package approvals

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestAnswersOnTheTopic(t *testing.T) {
	scenario(t, func(r *rig) {
		reply := r.ask("a1")
		id := r.newest().ID
		r.want(r.desk.Receive([]byte("approve "+id), true), tools.BadRequest)
		r.want(r.desk.Receive([]byte("approve "+id[:8]), false), tools.NotFound)
		for _, bad := range []string{"approve", "yes " + id, "approve #", `{"id": 1}`, `{"id": "` + id + `"}`, "approve " + id + strings.Repeat(" ", MaxMessage)} {
			r.want(r.desk.Receive([]byte(bad), false), tools.BadRequest)
		}
		r.want(r.desk.Receive([]byte("\ufeffSHOW "+strings.ToUpper(id)+"\r\n"), false), "")
		r.wantHistory(0, "pending")
		r.want(r.desk.Receive(fmt.Appendf(nil, `{"id": %q, "answer": "Deny", "by": "bo", "reason": "rain"}`, id), false), "")
		if got, kept := <-reply, r.newest().Answer; !strings.Contains(got.Error.Message, `denied it: "rain"`) || kept.By != "bo" || kept.Via != tools.MQTT {
			r.t.Errorf("the caller got %v, and the record has %+v", got.Error, kept)
		}
	})
}

func TestArgumentsAreShownWholeOrNotAtAll(t *testing.T) {
	scenario(t, func(r *rig) {
		for _, note := range []string{strings.Repeat(" ", maxArgs-100) + "the end", strings.Repeat("\x7f", 400)} {
			r.pump(r.ctx, remote(), "", note)
			brief := r.newest()
			if brief.Args != nil || !strings.Contains(brief.Text(), "approvals show "+brief.ID) || len(brief.Text()) > 1024 {
				r.t.Errorf("the list has %d bytes of the arguments, and the message is %q", len(brief.Args), brief.Text())
			}
			var whole struct{ Args struct{ Note string } }
			testenv.Must(r.t, json.Unmarshal(r.call(person(), "approval_show", `{"id": %q}`, brief.ID).Result, &whole))
			if whole.Args.Note != note {
				r.t.Errorf("%d of %d bytes were shown", len(whole.Args.Note), len(note))
			}
		}
	})
}

func TestVisibleKeepsTheValueAndHidesNothing(t *testing.T) {
	const hidden = "\x1b\r\x7f\u0085\u009b\u00a0\u00ad\u200b\u202e\u2066\u2028\u3164\ufe0f\ufeff\U000e0041"
	alphabet, random := []rune(hidden+`é水 a"\`), rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var text []rune
		for range random.IntN(12) {
			text = append(text, alphabet[random.IntN(len(alphabet))])
		}
		encoded, _ := json.Marshal(string(text))
		var back string
		shown := Visible(encoded)
		if err := json.Unmarshal(shown, &back); err != nil || back != string(text) || strings.ContainsAny(string(shown), hidden) {
			t.Fatalf("%q is shown as %q", string(text), shown)
		}
	}
}

func checkMessage(t *testing.T, payload []byte) {
	m, err := parseMessage(payload)
	if m.ID != "" && names.CheckID(m.ID) != nil || err == nil && (m.ID == "" || !slices.Contains([]string{"approve", "deny", "show"}, m.Answer)) {
		t.Fatalf("%q gave %+v", payload, m)
	}
	if err != nil && strings.ContainsFunc(err.Error(), unicode.IsControl) {
		t.Fatalf("%q gave the error %q", payload, err)
	}
}

func TestNoMessageGivesAnUnsafeTopic(t *testing.T) {
	pieces := []string{"approve", "deny", " ", "abc", "#", "/", "\n", `{"id":"`, `","answer":"`, `"}`, "\xff\xfe", "\x00"}
	random := rand.New(rand.NewPCG(3, 4))
	for range 20000 {
		var payload []byte
		for range random.IntN(7) {
			payload = append(payload, pieces[random.IntN(len(pieces))]...)
		}
		checkMessage(t, payload)
	}
}

func FuzzParseMessage(f *testing.F) {
	f.Add([]byte("approve abc"))
	f.Add([]byte(`{"approval_id": "abc", "answer": "deny", "by": "ann"}`))
	f.Fuzz(checkMessage)
}
