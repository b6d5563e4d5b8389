package web

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/tools"
)

func allowing(domains ...string) Options {
	return Options{Requests: RequestOptions{Enabled: true, Domains: domains, MaxResponse: 100}}
}

func TestNeitherNameGetsRoundTheRules(t *testing.T) {
	const login = `"headers":{"authorization":"s1","X-Api-Key":"s2"}`
	r := newRig(t, allowing("a.test", "b.test", "nas.test"), serve(t, echo))
	for _, test := range []struct{ url, args, want string }{
		{"http://api.A.test./", `"method":"post","body":{"on":true}`, `POST api.A.test. application/json {"on":true}`},
		{"http://c.test", `"method":"DELETE"`, "denied"},
		{"http://nota.test", login, "denied"},
		{"http://a.test@c.test", `"body":"x"`, "denied"},
		{"http://a.test/?to=http://c.test", login, "denied"},
		{"http://a.test/?to=/here", login + `,"method":"PUT","body":"x"`, "PUT a.test s1 s2 text/plain; charset=utf-8 x"},
		{"http://a.test/?to=http://b.test", login, "GET b.test"},
		{"http://a.test/?to=http://sub.a.test", login, "GET sub.a.test"},
		{"http://a.test/?to=http://a.test:81", login, "GET a.test:81"},
		{"http://a.test/?to=http://b.test/?to=http://a.test", login, "GET a.test"},
		{"http://me:pw@a.test/?to=http://b.test", `"method":"GET"`, "GET b.test"},
		{"http://a.test/?to=http://b.test", `"method":"POST","body":"s3"`, "denied"},
		{"http://a.test/?to=http://nas.test", login, "denied"},
		{"http://a.test/?to=http://[::ffff:10.0.0.1]", `"method":"GET"`, "denied"},
		{"http://nas.test", `"method":"GET"`, "denied"},
		{"http://nas.test", `"allow_private":true`, "GET nas.test"},
		{"http://a.test", `"headers":{"Host":"c.test"}`, "invalid_args"},
		{"http://a.test", `"headers":{"A":"b\r\nC: d"}`, "invalid_args"},
		{"http://a.test", fmt.Sprintf(`"body":%q`, strings.Repeat("x", maxRequestBody+1)), "too_large"},
		{"file:///a", login, "invalid_args"},
	} {
		for _, tool := range []string{"http_request", "rune@web-fetch"} {
			if got := r.call(tool, `{"url":%q,%s}`, test.url, test.args); got.Body+string(got.err.Code) != test.want {
				t.Errorf("%s %s %.60s: %+v", tool, test.url, test.args, got)
			}
		}
	}
}

func TestUntilRequestsAreEnabledTheWebCanOnlyBeRead(t *testing.T) {
	r := newRig(t, Options{Domains: []string{"a.test"}}, serve(t, echo))
	for _, test := range []struct {
		tool, args string
		want       tools.Code
	}{
		{"http_request", `"`, tools.Unavailable}, {"web_fetch", `","method":"POST"`, tools.Denied},
		{"web_fetch", `","headers":{"X-HTTP-Method-Override":"DELETE"}`, tools.Denied}, {"web_fetch", `","headers":{"accept":"text/csv"}`, ""},
		{"web_fetch", `?to=http://b.test"`, tools.Denied},
	} {
		if got := r.call(test.tool, `{"url":"http://a.test/%s}`, test.args).err; got.Code != test.want || got.Code != "" && !strings.Contains(got.Hint, "allowed_domains") {
			t.Errorf("%s %s: %+v", test.tool, test.args, got)
		}
	}
}

func TestARefusalKeepsItsAnswerAndMasksItsSecrets(t *testing.T) {
	got := newRig(t, allowing("*"), serve(t, func(w http.ResponseWriter, _ *http.Request) {
		for _, name := range []string{"Set-Cookie", "X-Auth-Token", "Retry-After"} {
			w.Header().Set(name, "7")
		}
		http.Error(w, strings.Repeat("x", 199), http.StatusTooManyRequests)
	})).call("http_request", `{"url":"http://a.test"}`)
	if h := got.Headers; got.err.Code != tools.Failed || got.Status != 429 || h["set-cookie"]+h["x-auth-token"]+h["retry-after"] != "******7" ||
		got.Bytes != 100 || got.TotalBytes != 200 || !got.Truncated {
		t.Errorf("got %+v", got)
	}
}
