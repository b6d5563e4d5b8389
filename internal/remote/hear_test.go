package remote

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/signature"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestABrokersSilentRefusalsGetAHint(t *testing.T) {
	t.Parallel()
	login := func(o *Options, _ *pace) { o.Login.Username, o.Login.Password = "op", "secret" }
	passwords := "password_file " + mosquitto.PasswordFile(t, "op", "secret")
	t.Run("ACL", func(t *testing.T) {
		t.Parallel()
		acl := mosquitto.PasswordFile(t, "x", "x") // for a place that the broker may read
		testenv.Write(t, "", acl, "topic edgeclaw/#\nuser op\ntopic read edgeclaw/#\n")
		broker := mosquitto.Start(t, passwords, "acl_file "+acl)
		startShed(t, "shed", broker.URL())
		wantFailure(t, dial(t, broker.URL(), login, impatient).Call(t.Context(), "shed", request("look", work{})), NoAnswer, "write edgeclaw/shed/cmd")
	})
	t.Run("size", func(t *testing.T) {
		t.Parallel()
		broker := mosquitto.Start(t, "message_size_limit 1000")
		startShed(t, "shed", broker.URL())
		wantFailure(t, dial(t, broker.URL()).Call(t.Context(), "shed", request("pump", work{Text: strings.Repeat("x", 2000)})), tools.TooLarge, "chunk_bytes")
	})
	t.Run("one login twice", func(t *testing.T) {
		t.Parallel()
		broker := mosquitto.Start(t, passwords, "use_username_as_clientid true")
		var told atomic.Bool
		noting := func(o *Options, _ *pace) {
			o.Note = func(text string) { told.Store(strings.Contains(text, "same login")) }
		}
		dial(t, broker.URL(), login, noting)
		dial(t, broker.URL(), login)
		testenv.Eventually(t, "the hint", told.Load)
	})
}

func TestRepliesThatNoDeviceWouldSendArePassedOver(t *testing.T) {
	t.Parallel()
	broker, key := mosquitto.Start(t), newKey(t)
	s, client := startShed(t, "shed", broker.URL(), key), mosquitto.ClientFor(t, broker.URL())
	const forged = `{"id":"a1","ok":true,"result":{"text":"forged"}%s}`
	ours := fmt.Sprintf(`,"key":%q`, key.Public().Label("op"))
	client.With("-r").Publish("edgeclaw/shed/reply/a1", fmt.Appendf(nil, forged, ours))
	held := request("pump", work{Text: "it", Hold: true})
	held.ID = "a1"
	reply := begin(t.Context(), dial(t, broker.URL(), signedBy(key)), held)
	testenv.Eventually(t, "the start", func() bool { return s.runs.Load() == 1 })
	client.Publish("edgeclaw/barn/reply/a1", fmt.Appendf(nil, forged, ours))
	for _, payload := range []string{
		fmt.Sprintf(forged, ""), fmt.Sprintf(forged, `,"key":"eve:AAAAAAAA"`), "\x1b[2J",
		`{"id":"a1"` + ours + `}`, `{"id":"a2","ok":true,"result":{}` + ours + `}`,
	} {
		client.Publish("edgeclaw/shed/reply/a1", []byte(payload))
	}
	s.release()
	wantText(t, reply(), "shed did it")
	wantFailure(t, dial(t, broker.URL(), signedBy(newKey(t))).Call(t.Context(), "shed", request("look", work{})), signature.Bad)
}

func TestAGroupAnswersOnceEachAndStatusesAreWhole(t *testing.T) {
	t.Parallel()
	broker := mosquitto.Start(t)
	s := startShed(t, "shed", broker.URL())
	startShed(t, "mill", broker.URL()).stop()
	c := dial(t, broker.URL())
	ctx, done := context.WithCancel(t.Context())
	var answers []string
	testenv.Must(t, c.CallGroup(ctx, "farm", request("look", work{Text: "it"}), func(device string, reply tools.Reply) {
		wantText(t, reply, device+" did it")
		if answers = append(answers, device); device == "shed" {
			startShed(t, "barn", broker.URL()) // so only a repeat reaches it
		} else {
			done()
		}
	}))
	if fmt.Sprint(answers) != "[shed barn]" {
		t.Errorf("the answers were from %v, and shed ran %d times", answers, s.runs.Load())
	}
	for _, want := range []int{3, 2} {
		testenv.Eventually(t, "the statuses", func() bool {
			statuses, err := c.Statuses(t.Context())
			return err == nil && len(statuses) == want && statuses["shed"].Online && statuses["barn"].Online && !statuses["mill"].Online
		})
		testenv.Must(t, c.ClearStatus(t.Context(), "mill"))
	}
}

func FuzzALetterHasAResultOrAnError(f *testing.F) {
	for _, seed := range []string{
		`{"id":"a","ok":true,"result":{}}`, `{"id":"a","error":{"code":"busy"}}`, `{"id":"a","ok":true}`, `{"id":"a","error":null}`, `null`,
		`{"id":"a","ok":true,"result":1,"error":{}}`, `{"stage":"write","done":-1}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		if news, ok := parseLetter(address{"shed", "a"}, "reply", payload); ok && (news.reply.ID != "a" || news.reply.OK == (news.reply.Error != nil)) {
			t.Errorf("%q passed as %+v", payload, news.reply)
		}
		if news, ok := parseLetter(address{"shed", "a"}, "progress", payload); ok && (news.reply != nil || news.progress.Done < 0) {
			t.Errorf("%q passed as %+v", payload, news)
		}
	})
}
