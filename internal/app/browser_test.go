package app

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

func TestSweepBrowseAndTheBrowserFollowAReload(t *testing.T) {
	if !testenv.Thorough() {
		t.Skip("make sweep runs it")
	}
	testenv.Program(t, "chromium", "chromium")
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<p id=p>Loading</p><script>p.textContent = 'Soil is ' + 41</script>`)
	}))
	defer site.Close()
	daemon, call := proxyRig(t, "")
	reload := func(table string) error {
		_, restart, err := daemon.reload(func() (*config.Config, error) {
			return config.Parse(daemon.config.Home, daemon.config.Path, []byte("[browser]\n"+table))
		})
		if restart {
			t.Errorf("%s takes a restart", table)
		}
		return err
	}
	page := fmt.Sprintf(`{"url":%q,"allow_private":true}`, site.URL)
	const scripted, plain = `"text":"Soil is 41","truncated":false,"via":"browser"`, `"text":"Loading","truncated":false,"via":"fetch","note":"its scripts were not run: `

	call("browse", page, scripted)
	call("browse", fmt.Sprintf(`{"url":%q}`, site.URL), "loopback")
	call("browser_navigate", page, `"status":200`)
	if err := reload("idle_timeout = '48h'"); err == nil || !strings.Contains(err.Error(), "idle_timeout cannot be 48h") {
		t.Errorf("a bad table gave %v", err)
	}
	call("browser_read_page", `{}`, "Soil is 41")

	testenv.Must(t, reload("enabled = false"))
	call("browser_read_page", `{}`, "turns the browser off")
	call("browse", page, plain+"the config turns")

	testenv.Must(t, reload(fmt.Sprintf("cdp_http = %q", site.URL)))
	call("browse", page, plain+"cannot reach the browser")

	testenv.Must(t, reload("idle_timeout = '1h'"))
	call("browser_read_page", `{}`, "no page open")
	call("browse", page, scripted)
}
