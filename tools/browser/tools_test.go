package browser

import (
	"bytes"
	"image/color"
	"image/png"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

const form = `<!doctype html><title>Pump</title><h1>Pump</h1><p>Soil is <b>dry</b></p><p hidden>unseen</p>
<form method=post action=/echo><label>Name <input name=n id=n value=old></label> <input type=password name=p placeholder=Secret>
<label><input type=checkbox name=c> Daily</label> <select name=s aria-label=Zone><option value=1>North<option value=2>South</select>
<button data-testid=go>Start now</button></form>`

func TestAFormIsFilledAndSent(t *testing.T) { fillAndSend(onLocal(t)) }

func TestSweepAFormIsFilledAndSentRemotely(t *testing.T) { fillAndSend(onRemote(t)) }

func fillAndSend(u user) {
	u.do("rune__browser-navigate", "url", "http://shop.example/?cookie=a%3D1&to="+url.QueryEscape(page(form))).
		has("title", "Pump").has("url", page(form)).has("status", 200)
	if text := u.do("rune@browser-read-page").has("truncated", false).result["content"].(string); !strings.Contains(text, "Soil is dry") || strings.Contains(text, "unseen") {
		u.Errorf("the page reads %q", text)
	}
	u.do("rune@browser-type", "selector", "#n", "text", `'"</script>é`).has("success", true)
	u.do("browser_type", "selector", "Zone", "text", "south")
	u.do("rune@browser-click", "selector", "Start now").has("url", "http://shop.example/echo").has("tag", "button")
	u.do("browser_read_page").has("content", "POST [n=%27%22%3C%2Fscript%3E%C3%A9&p=&s=2] [a=1] []")
	u.do("rune@browser-back").has("title", "Pump")
	u.fails(tools.NotFound, "no page before", "browser_back")
	u.do("browser_type", "selector", "#n", "text", "")
	u.do("browser_press_key", "key", "enter", "selector", "#n").has("url", "http://shop.example/echo")
	u.do("browser_wait_for", "text", "POST [n=&")
	u.do("browser_open", "url", "http://shop.example/missing").has("status", 404)
	u.do("rune@browser-close").has("closed", true)
	u.do("browser_close").has("ok", true).has("closed", false)
	u.fails(tools.NotFound, "`edgeclaw run`", "browser_read_page")
}

func TestSweepActionsFindElementsEveryWay(t *testing.T) {
	u := onLocal(t)
	// The page's own scripts cannot mislead ours.
	u.act("open", "url", page(form+`<script>document.querySelectorAll = JSON.stringify = null</script>`)).has("backend", "cdp").has("action", "open")
	u.act("find", "by", "placeholder", "value", "secret", "find_action", "fill", "fill_value", "hunter2")
	u.act("find", "by", "label", "value", "Daily", "find_action", "check")
	u.act("find", "by", "role", "value", "checkbox", "find_action", "check")
	u.act("snapshot").has("snapshot", `- textbox "Name" @e1 value="old"
- textbox "Secret" @e2
- checkbox "Daily" @e3 checked
- combobox "Zone" @e4 value="1"
- button "Start now" @e5
`)
	u.act("type", "selector", "@e1", "text", "er é.")
	u.act("get_text", "selector", "@e1").has("text", "older é.")
	u.act("press", "key", "Control+a")
	u.act("key_type", "text", "Ab")
	u.act("key_press", "key", "Backspace")
	u.holds("n.value", "A")
	u.act("fill", "selector", "text=Name", "value", "new")
	u.holds("n.value", "new")
	u.act("get_text", "selector", "text=soil is").has("text", "Soil is dry")
	u.act("find", "by", "testid", "value", "go", "find_action", "text").has("text", "Start now")
	u.act("find", "by", "text", "value", "start", "find_action", "hover")
	u.holds("document.querySelector('button').matches(':hover')", true)
	u.act("is_visible", "selector", "p[hidden]").has("visible", false)
	u.act("is_visible", "selector", "h1").has("visible", true)
	u.do("browser_snapshot", "interactive_only", false, "depth", 1).has("snapshot", "- heading \"Pump\" @e1\n- paragraph @e2\n- form @e3\n")
	u.act("get_title").has("title", "Pump")
	u.act("click", "selector", `text="Start now"`)
	u.act("get_url").has("url", "http://shop.example/echo")
	u.fails(tools.NotFound, "new browser_snapshot", "browser_click", "selector", "@e1")
	u.act("close").has("closed", true)
}

func TestSweepTheMouseWorksOnThePage(t *testing.T) {
	u := onLocal(t)
	u.open(`<body style="height:3000px"><script>seen = []; onmousedown = onmouseup = e => seen.push([e.type, e.button, e.x, e.y, e.isTrusted].join())
		onmousemove = e => moved = [e.x, e.buttons]; oncontextmenu = () => false</script>`)
	u.act("mouse_move", "x", 5, "y", 0)
	u.holds("moved", "[5 0]")
	u.act("mouse_click", "x", 10, "y", 20, "button", "right")
	u.act("mouse_drag", "from_x", 1, "from_y", 2, "to_x", 30, "to_y", 40)
	u.holds("[seen, moved]", "[[mousedown,2,10,20,true mouseup,2,10,20,true mousedown,0,1,2,true mouseup,0,30,40,true] [30 1]]")
	u.do("rune@browser-scroll").has("scrollY", 600)
	u.act("scroll", "direction", "up", "pixels", 100).has("scrollY", 500).has("scrollX", 0)
}

func TestSweepWhatCannotBeUsedSaysWhy(t *testing.T) {
	u := onLocal(t)
	u.open(`<button id=off disabled>a</button><button id=gone hidden>b</button><select><option>x</select><input type=date><p>text</p>
		<button id=under style="position:fixed;top:300px">c</button><div style="position:fixed;inset:200px 0 0">Cookies?</div>
		<span id=host></span><script>host.attachShadow({mode: 'open'}).innerHTML = '<button id=deep onclick="document.title=1">Deep</button>'</script>`)
	for selector, why := range map[string]string{"#off": "disabled", "#gone": "hidden", "#under": "covered by a <div>: Cookies?"} {
		u.fails(tools.Failed, why, "browser_click", "selector", selector)
	}
	u.fails(tools.NotFound, "nothing on the page matches", "browser_click", "selector", `']);alert(1)//`)
	u.fails(tools.Failed, "takes no text", "browser_type", "selector", "p", "text", "a")
	u.fails(tools.InvalidArgs, "it has x", "browser_type", "selector", "select", "text", "y")
	u.fails(tools.InvalidArgs, "give a date", "browser_type", "selector", "input", "text", "May")
	u.fails(tools.InvalidArgs, "PageDown", "browser_press_key", "key", "Any")
	u.fails(tools.InvalidArgs, "needs x and y", "browser", "action", "mouse_click", "x", 1)
	u.fails(tools.InvalidArgs, "selector or text", "browser_wait_for")
	u.do("browser_click", "selector", "#deep").has("title", "1")
}

func TestSweepWaiting(t *testing.T) {
	u := onLocal(t)
	u.open(`<p id=p hidden>Ready</p>`)
	u.fails(tools.Timeout, `"#p" did not appear in 100ms`, "browser_wait", "selector", "#p", "timeout_ms", 100)
	u.do("browser_run_js", "expression", "setTimeout(() => p.hidden = false, 300)")
	u.do("rune@browser-wait", "selector", "#p").has("found", true)
	u.fails(tools.Timeout, "Steady", "browser_wait_for", "selector", "#p", "text", "Steady", "timeout_ms", 0)
	u.act("wait", "text", "Ready").has("found", true)
	u.act("wait", "ms", 1).has("action", "wait")
}

func TestSweepScriptsGiveJSON(t *testing.T) {
	u := onLocal(t)
	u.open("<h1>Hi</h1>")
	for expression, want := range map[string]any{
		"const a = 1; ({a, b: [true]})": "map[a:1 b:[true]]", "const a = 2; await a": 2, "Promise.resolve('x')": "x",
		"undefined": nil, "0/0": "NaN", "document.querySelector('h1')": "<h1>Hi</h1>", "new Date(0)": "1970-01-01T00:00:00.000Z",
	} {
		u.holds(expression, want)
	}
	u.fails(tools.Failed, "ReferenceError: nope", "rune@browser-run-js", "expression", "nope")
	u.fails(tools.Failed, "threw \"no\"", "browser_run_js", "expression", "Promise.reject('no')")
	u.fails(tools.Failed, "as JSON", "browser_run_js", "expression", "window")
	u.fails(tools.TooLarge, "limit", "browser_run_js", "expression", "'x'.repeat(1e6)")
	u.fails(tools.TooLarge, "16 MiB", "browser_run_js", "expression", "'x'.repeat(17e6)")
	u.fails(tools.Timeout, "did not finish", "browser_run_js", "expression", "new Promise(() => {})", "timeout_ms", 200)
	u.do("browser_run_js", "expression", "document.body.innerText = 'é '.repeat(30000); 0")
	u.do("browser_read_page").has("truncated", true).has("content", strings.Repeat("é ", 25000))
}

func TestSweepScreenshots(t *testing.T) {
	onBoth(t, func(u user) {
		u.open(`<!doctype html><body style="margin:0;height:1500px;background:#00f">`)
		for height, shot := range map[int]answer{
			800:  u.do("rune@browser-screenshot").has("path", defaultShot),
			1500: u.act("screenshot", "path", "a/b.png", "full_page", true),
		} {
			picture, err := png.Decode(bytes.NewReader(testenv.Read(u, filepath.Join(u.options.Workspace, shot.result["path"].(string)))))
			testenv.Must(u, err)
			if got := color.RGBAModel.Convert(picture.At(9, height-1)); picture.Bounds().Dy() != height || got != (color.RGBA{B: 255, A: 255}) {
				u.Errorf("the picture is %v and %v, want %d high and blue", picture.Bounds(), got, height)
			}
		}
		u.fails(tools.Denied, "workspace", "browser", "action", "screen_capture", "path", "../out.png")
	})
}

func TestALabelIsASelectorEverywhere(t *testing.T) {
	u := onLocal(t)
	u.open(`<title>T</title><time>noon</time><details>more</details><label>Title <input id=a maxlength=3></label>
		<label>Time <input id=b type=number value=5></label><button onclick="document.title = 'pressed'">Details</button><a href=/>Timetable</a>`)
	u.do("browser_type", "selector", "Title", "text", "abc")
	u.do("browser_type", "selector", "Time", "text", "-1.5")
	u.fails(tools.InvalidArgs, "only a number", "browser_type", "selector", "Time", "text", "10 min")
	u.fails(tools.InvalidArgs, "at most 3", "browser", "action", "type", "selector", "title", "text", "d")
	u.holds("[a.value, b.value]", "[abc -1.5]")
	u.do("browser_click", "selector", "Details").has("title", "pressed")
	u.act("get_text", "selector", "time").has("text", "noon")
	u.do("browser_wait_for", "selector", "Timetable", "timeout_ms", 0)
	u.act("is_visible", "selector", "Timetable").has("visible", true)
	u.act("is_visible", "selector", "table").has("visible", false)
}

func TestANameIsNeverGuessedAt(t *testing.T) {
	u := onLocal(t)
	u.open(`<script>onclick = event => { document.title += '.' + event.target.textContent }</script><button hidden>Lock</button><button>Unlock</button>
		<button>Factory reset</button><button>Zone 12</button><button>Delete</button><button>Delete</button><button>▶ Run…</button>
		<label>Zone: <select id=s><option value=2>1<option value=1>2<option disabled>9</select></label>
		<label><input id=c type=checkbox hidden><span>Switch</span></label>`)
	u.fails(tools.Failed, "hidden", "browser_click", "selector", "Lock")
	u.fails(tools.NotFound, `did you mean "Factory reset"?`, "browser_click", "selector", "Reset")
	u.fails(tools.NotFound, "nothing", "browser_click", "selector", "text=one 12")
	u.fails(tools.NotFound, "nothing", "browser_click", "selector", "◀ Run")
	u.fails(tools.InvalidArgs, "2 controls", "browser_click", "selector", "Delete")
	u.fails(tools.InvalidArgs, "it has 1, 2", "browser_type", "selector", "Zone", "text", "9")
	u.do("browser_click", "selector", "run").has("title", ".▶ Run…")
	u.do("browser_type", "selector", "Zone", "text", "2")
	u.do("browser_click", "selector", "Switch")
	u.holds("[s.selectedIndex, c.checked]", "[1 true]")
	if snapshot := u.do("browser_snapshot").result["snapshot"].(string); !strings.Contains(snapshot, `checkbox "Switch"`) {
		u.Errorf("the snapshot is %s", snapshot)
	}
}

func TestSweepFramesAreReadAndListed(t *testing.T) {
	u, own, other := onLocal(t), page("<p>Uptime"), serving("http://other.example", "<p>Advert")
	u.open(`<frameset cols=*,*><frame src="` + own + `"><frame src="` + other + `"></frameset>`)
	u.do("browser_read_page").has("content", "Uptime")
	u.do("browser_snapshot").has("snapshot", "- iframe @e1 url="+own+"\n- iframe @e2 url="+other+"\n")
}
