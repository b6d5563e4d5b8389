package outbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

// site is a web server in memory: no request leaves the process.
type site struct {
	mu       sync.Mutex
	status   int // 0 for a network that is down
	header   http.Header
	body     string
	visitors []visit
}

type visit struct {
	at     time.Time
	url    string
	header http.Header
	body   string
}

func (s *site) RoundTrip(request *http.Request) (*http.Response, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	body, _ := io.ReadAll(request.Body)
	s.visitors = append(s.visitors, visit{time.Now(), request.URL.String(), request.Header, string(body)})
	if s.status == 0 {
		return nil, errors.New("network is unreachable")
	}
	response := &httptest.ResponseRecorder{Code: s.status, HeaderMap: s.header.Clone(), Body: bytes.NewBufferString(s.body)}
	return response.Result(), nil
}

func (s *site) answer(status int, body string, header ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.status, s.body, s.header = status, body, http.Header{}
	for i := 0; i < len(header); i += 2 {
		s.header.Set(header[i], header[i+1])
	}
}

func (s *site) visits() []visit {
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.visitors
}

func webChannels(s *site) map[string]Channel {
	return map[string]Channel{
		"webhook": Webhook(map[string]Hook{
			"":       {URL: "https://me:hush@hooks.invalid/hush?key=hush", Token: "hush", Table: "channels.webhook"},
			"alarms": {URL: "https://alarms.invalid/", Headers: map[string]string{"x-source": "shed"}},
		}, s),
		"pushover": Pushover(PushoverAccount{URL: "https://push.invalid/", Token: "hushtoken", UserKey: "hushuser"}, s),
	}
}

func webBubble(t *testing.T, test func(t *testing.T, r *rig, s *site)) {
	synctest.Test(t, func(t *testing.T) {
		setClock()
		s := &site{}
		test(t, newRig(t, Quota{}, webChannels(s)), s)
	})
}

func TestAWebhookGoesOnlyWhereTheConfigSays(t *testing.T) {
	webBubble(t, func(t *testing.T, r *rig, s *site) {
		s.answer(http.StatusNoContent, "")
		r.start()
		has(t, r.call("channel_send", `{"channel": "webhook", "recipient": "http://else.invalid/", "message": "x"}`), "invalid_args", "only the config")
		sent := r.call("rune@channel-send", `{"channel": "WebHook", "recipient": "Alarms", "message": "a <b>\n", "subject": "s"}`)
		v := s.visits()[0]
		id := v.header.Get("Idempotency-Key")
		has(t, sent, `"status":"queued","message_id":"`+id+`"`)
		same(t, "body", v.body, fmt.Sprintf(`{"message":"a <b>\n","recipient":"Alarms","message_id":%q,"subject":"s","id":%[1]q,"time":"2030-01-01T00:00:00Z"}`, id))
		same(t, "request", v.url+v.header.Get("X-Source")+v.header.Get("Authorization"), "https://alarms.invalid/shed")
		time.Sleep(repeatWindow)
		synctest.Wait()
		same(t, "stored", r.stored(), 0)

		s.answer(http.StatusTemporaryRedirect, "", "Location", "https://else.invalid/")
		r.queue("webhook:other x")
		same(t, "visits", len(s.visits()), 2)
		same(t, "token", s.visits()[1].header.Get("Authorization"), "Bearer hush")
		has(t, r.call("outbox_status", "{}"), `"waiting":1`, "follows no redirect")
	})
}

func TestOnlyALastingRefusalMakesADeadLetter(t *testing.T) {
	for status, dead := range map[int]int{0: 0, 302: 0, 408: 0, 429: 0, 500: 0, 503: 0, 400: 2, 401: 2, 404: 2, 410: 2} {
		webBubble(t, func(t *testing.T, r *rig, s *site) {
			s.answer(status, "hush")
			r.start().queue("webhook:a 1", "webhook:a 2")
			commits := r.db.Commits()
			time.Sleep(3 * day)
			shown := r.call("outbox_status", "{}")
			has(t, shown, fmt.Sprintf(`"dead_letters":%d`, dead), fmt.Sprintf(`"waiting":%d`, 2-dead))
			has(t, shown+r.call("dead_letter_list", "{}")+r.logged()+fmt.Sprint(locked(r, &r.events)), "hooks.invalid", "!hush")
			if lines, used := strings.Count(r.logged(), "\n"), r.db.Commits()-commits; lines > 2 || used > uint64(2*dead) || len(s.visits()) > 1200 {
				t.Errorf("status %d: %d lines, %d commits, %d visits", status, lines, used, len(s.visits()))
			}
			s.answer(http.StatusOK, "")
			has(t, r.call("dead_letter_retry", `{"all": true}`), fmt.Sprintf(`"count":%d`, dead))
			has(t, r.call("outbox_drain", "{}"), `"ok":true`)
			visits := s.visits()
			same(t, "the first, once more", visits[len(visits)-2].body, visits[0].body)
			has(t, visits[len(visits)-1].body, `"message":"2"`)
		})
	}
}

func TestRetryAfterIsHonouredByOtherRecipientsADrainAndARestart(t *testing.T) {
	for _, header := range [][]string{
		{"Retry-After", "3600"},
		{"Retry-After", "Tue, 03 Mar 2015 11:00:00 GMT", "Date", "Tue, 03 Mar 2015 10:00:00 GMT"},
	} {
		webBubble(t, func(t *testing.T, r *rig, s *site) {
			s.answer(http.StatusTooManyRequests, "", header...)
			r.start().queue("webhook:a 1")
			began := s.visits()[0].at
			s.answer(http.StatusOK, "")
			r.queue("webhook:b 2")
			time.Sleep(time.Minute)
			has(t, r.call("outbox_drain", "{}"), "2 still waiting", "next try is in 59m")
			r.options.Channels = webChannels(s)
			r.reopen()
			has(t, r.call("outbox_drain", "{}"), "2 still waiting")
			r.start()
			time.Sleep(2 * time.Hour)
			same(t, "visits", len(s.visits()), 3)
			same(t, "wait", s.visits()[1].at.Sub(began), time.Hour)
		})
	}
}

func TestRetryAfterIsBounded(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		seconds := random.Uint64() >> random.IntN(64)
		got := answer{header: http.Header{"Retry-After": {fmt.Sprint(" ", seconds)}}}.retryAfter()
		same(t, fmt.Sprint(seconds), got, time.Duration(min(seconds, 86400))*time.Second)
	}
}

func FuzzRetryAfter(f *testing.F) {
	f.Add("-1", "")
	f.Add("Fri, 31 Dec 9999 23:59:59 GMT", "Mon, 01 Jan 0001 00:00:00 GMT")
	f.Fuzz(func(t *testing.T, value, date string) {
		if got := (answer{header: http.Header{"Retry-After": {value}, "Date": {date}}}).retryAfter(); got < 0 || got > longestHold {
			t.Errorf("got %v", got)
		}
	})
}

const pushTaken = `{"status":1,"request":"r"}`

func TestPushoverGetsWhatItsAPIAsksFor(t *testing.T) {
	webBubble(t, func(t *testing.T, r *rig, s *site) {
		s.answer(http.StatusOK, pushTaken)
		r.setOnline(true)
		r.queue("mqtt:a stays")
		has(t, r.call("pushover", `{"message": "a&user=b", "title": "Pump", "priority": 2, "sound": "Siren"}`), `"status":"sent"`)
		same(t, "form", s.visits()[0].body,
			"expire=1800&message=a%26user%3Db&priority=2&retry=60&sound=siren&timestamp=1893456000&title=Pump&token=hushtoken&user=hushuser")
		same(t, "stored", r.stored(), 1)
		has(t, r.call("pushover", `{"message": "x", "priority": 3}`), "invalid_args")

		r.start().queue("pushover:me " + strings.Repeat("é", 2000))
		form, err := url.ParseQuery(s.visits()[1].body)
		testenv.Must(t, err)
		same(t, "a long message", form.Get("message"), strings.Repeat("é", 1023)+"…")
	})
}

func TestEachPushIsRecordedBeforeTheNextGoes(t *testing.T) {
	webBubble(t, func(t *testing.T, r *rig, s *site) {
		s.answer(http.StatusOK, pushTaken)
		var stored []int
		channel := r.options.Channels["pushover"]
		send := channel.Send
		channel.Send = func(ctx context.Context, m Message) error {
			stored = append(stored, r.stored())
			return send(ctx, m)
		}
		r.options.Channels["pushover"] = channel
		r.queue("pushover:a 1", "pushover:a 2", "pushover:b 3")
		r.start()
		synctest.Wait()
		same(t, "stored", fmt.Sprint(stored, r.stored()), "[3 2 1] 0")
	})
}

func TestPushoverIsNotPestered(t *testing.T) {
	for name, test := range map[string]struct {
		status     int
		body, want string
		gap        time.Duration
	}{
		"bad key":    {400, `{"status":0,"errors":["user hushuser is invalid"]}`, `"refused","message":"push.invalid answered 400 Bad Request: user … is invalid`, 5 * time.Second},
		"not taken":  {200, `{"status":0}`, `"refused"`, 5 * time.Second},
		"used up":    {429, `{"status":0}`, `"queued"`, time.Hour},
		"down":       {500, "", `"queued"`, 5 * time.Second},
		"no network": {0, "", "unreachable", 5 * time.Second},
		"login page": {200, "<html>", "not as Pushover does", 5 * time.Second},
	} {
		webBubble(t, func(t *testing.T, r *rig, s *site) {
			s.answer(test.status, test.body)
			has(t, r.start().call("pushover", `{"message": "x"}`), test.want, "!hush")
			r.queue("pushover:a 1", "pushover:b 2")
			time.Sleep(3 * time.Hour)
			visits := s.visits()
			for i := range max(len(visits)-1, 1) {
				if gap := visits[i+1].at.Sub(visits[i].at); gap < test.gap {
					t.Errorf("%s: tried again after %v", name, gap)
				}
			}
		})
	}
}

func TestARestoredStateDoesNotRingThePhoneAgain(t *testing.T) {
	webBubble(t, func(t *testing.T, r *rig, s *site) {
		s.answer(http.StatusOK, pushTaken)
		r.queue("pushover:me old", "webhook:a old")
		testenv.Must(t, r.db.Update(func(tx *bolt.Tx) error { return store.Put(tx, "meta", []byte("epoch"), 1) }))
		r.reopen()
		has(t, r.call("outbox_drain", "{}"), "1 delivered, 0 still waiting, 1 refused")
		has(t, r.call("dead_letter_list", "{}"), "older copy", `"channel":"pushover"`)
		r.call("dead_letter_retry", `{"all": true}`)
		has(t, r.call("outbox_drain", "{}"), `"delivered":1`)
	})
}
