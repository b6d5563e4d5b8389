package skills

import (
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

func checkURL(t *testing.T, value string) {
	r, _, err := compileRequest("https://${HOST}:8443/v1/{{v}}/x?q={v}&key=${KEY}", "", nil, nil)
	testenv.Must(t, err)
	built, err := r.build(map[string]string{"v": value}, map[string]string{"HOST": "api.invalid", "KEY": "a&b"})
	if err != nil {
		if value != "." && value != ".." && len(value) < 200 {
			t.Errorf("%q: %v", value, err)
		}
		return
	}
	sent, err := url.Parse(built.URL.String())
	testenv.Must(t, err)
	segments, query := strings.Split(sent.EscapedPath(), "/"), sent.Query()
	if sent.Host != "api.invalid:8443" || sent.User != nil || sent.Fragment != "" || len(segments) != 4 || sent.Path != "/v1/"+value+"/x" ||
		value == ".." || len(query) != 2 || query.Get("q") != value || query.Get("key") != "a&b" {
		t.Errorf("%q gave %s", value, sent)
	}
}

func TestAValueStaysInItsPartOfAURL(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 10))
	for range 1000 {
		checkURL(t, randomText(random, strings.Split("/ . .. ? # & = @ : % %2e \\ + é \r\n ${KEY} {{v}} //other.invalid", " "), 5))
	}
}

func FuzzURLValue(f *testing.F) {
	f.Add("@other.invalid/#")
	f.Fuzz(checkURL)
}

func FuzzURLTemplate(f *testing.F) {
	f.Add("https://api.invalid/{{v}}?a={{v}}", "@other.invalid")
	f.Fuzz(func(t *testing.T, template, value string) {
		r, _, err := compileRequest(template, "", nil, nil)
		if err != nil {
			return
		}
		plain, err1 := r.build(map[string]string{"v": "a"}, nil)
		built, err2 := r.build(map[string]string{"v": value}, nil)
		if err1 == nil && err2 == nil && (built.URL.Host != plain.URL.Host || built.URL.Scheme != plain.URL.Scheme) {
			t.Errorf("%q in %q gave %s", value, template, built.URL)
		}
	})
}

func TestNoArgumentNamesTheServerOrBreaksAHeader(t *testing.T) {
	for _, template := range []string{"{{url}}", "{{s}}://a.invalid/", "https://{{h}}.a.invalid/", "https://a.invalid{{p}}", "https://a.invalid:{port}/", "https://{{u}}@a.invalid/", "ftp://a.invalid/"} {
		if _, _, err := compileRequest(template, "", nil, nil); err == nil {
			t.Errorf("%s was accepted", template)
		}
	}
	r, _, err := compileRequest("https://a.invalid", "POST", map[string]string{"X-Note": "{{v}} ${KEY}"}, nil)
	testenv.Must(t, err)
	if built, err := r.build(map[string]string{"v": "${KEY}"}, map[string]string{"KEY": "k"}); err != nil || built.Headers["X-Note"] != "${KEY} k" {
		t.Errorf("got %v, %v", built, err)
	}
	if _, err := r.build(map[string]string{"v": "a\r\nHost: b"}, nil); err == nil {
		t.Error("a line break reached a header")
	}
}
