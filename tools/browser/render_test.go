package browser

import (
	"net/url"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/tools"
)

func TestSweepRenderLeavesTheTabAlone(t *testing.T) {
	onBoth(t, func(u user) {
		u.do("browser_navigate", "url", page("<title>Mine</title>")+"&cookie=a%3D1")
		late := page(`<body><script>alert(1); onload = async () => document.body.append(await (await fetch('/echo')).text())</script>`)
		got, err := u.Render(u.Context(), RenderRequest{URL: "http://shop.example/?to=" + url.QueryEscape(late)})
		if err != nil || got.URL != late || !strings.Contains(got.HTML, "GET [] [] []") {
			u.Errorf("Render gave %q at %s, %v", got.HTML, got.URL, err)
		}
		u.act("get_title").has("title", "Mine")
		inside := serving(privateSite(u.T).URL, "<p>inside")
		if _, err := u.Render(u.Context(), RenderRequest{URL: inside}); err == nil || tools.AsError(err).Code != tools.Denied {
			u.Errorf("a private page gave %v", err)
		}
		if got, err := u.Render(u.Context(), RenderRequest{URL: inside, AllowPrivate: true}); !strings.Contains(got.HTML, "<p>inside") {
			u.Errorf("with the grant it gave %q, %v", got.HTML, err)
		}
	})
}

func TestSweepRenderGivesWhatIsShown(t *testing.T) {
	onBoth(t, func(u user) {
		got, err := u.Render(u.Context(), RenderRequest{URL: page(`<style>.no {display: none}</style><p class=no>unseen</p><p id=late></p><div id=host>slotted</div>
			<script>host.attachShadow({mode: 'open'}).innerHTML = '<h2>&lt;shadow></h2><slot></slot>'
			document.head.append(Object.assign(document.createElement('script'), {text: '//' + 'x'.repeat(3e6)}))
			fetch('/slow').then(r => r.text()).then(text => late.append(text))</script>`)})
		if want := `<body><p id="late">41 percent</p><div id="host"><h2>&#60;shadow></h2><slot>slotted</slot></div>`; err != nil || got.Truncated || !strings.Contains(got.HTML, want) {
			u.Errorf("Render gave %.500q, %v", got.HTML, err)
		}
		got, err = u.Render(u.Context(), RenderRequest{URL: page(`<input id=a value=1><input type=password value=secret><select id=b><option>off<option>on</select>
			<script>a.value = 41; b.value = 'on'</script>`)})
		if want := `<input type="text" value="41"><input type="password" value=""><textarea>on</textarea>`; !strings.Contains(got.HTML, want) {
			u.Errorf("a form gave %.500q, %v", got.HTML, err)
		}
		if got, err := u.Render(u.Context(), RenderRequest{URL: page(`<pre id=p hidden></pre><script>p.append('x\n'.repeat(6e5)); p.hidden = false; p.style.contentVisibility = 'hidden'</script>`)}); !got.Truncated {
			u.Errorf("a long page is not said to be cut: %v", err)
		}
	})
}

func TestSweepRenderLeavesWhatIsNoPageToBeFetched(t *testing.T) {
	onBoth(t, func(u user) {
		for _, path := range []string{"missing", "?status=401", "?status=204", "?type=text/csv&html=a", "?type=application/json&html=1", "?type=application/pdf&html=a", "?attachment=attachment"} {
			if _, err := u.Render(u.Context(), RenderRequest{URL: "http://shop.example/" + path}); err == nil || tools.AsError(err).Code != tools.Unavailable {
				u.Errorf("%s gave %v", path, err)
			}
		}
	})
}
