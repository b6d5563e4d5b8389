package markup

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

// opener shows each file in a frame, with no Content-Security-Policy, and follows its link #x.
// It also has each parsed a second time, from what the browser made of it.
const opener = `<body><script>
const show = (set) => new Promise((done) => {
  const frame = document.createElement('iframe');
  frame.onload = () => done(frame);
  set(frame);
  document.body.append(frame);
});
(async () => {
  for (const name of [NAMES]) {
    const frame = await show((f) => { f.src = name; });
    await new Promise((done) => setTimeout(done, name.startsWith('active') ? 100 : 0));
    const page = frame.contentDocument;
    page?.getElementById('x')?.dispatchEvent(new MouseEvent('click', {bubbles: true}));
    if (name.startsWith('passive') && page) (await show((f) => { f.srcdoc = page.documentElement.outerHTML; })).remove();
    if (name.startsWith('passive')) frame.remove();
    console.log('SHOWN ' + name);
  }
})();
</script>`

func TestSweepChromiumRunsWhatIsRefusedAndNothingAccepted(t *testing.T) {
	if !testenv.Thorough() {
		t.Skip("make sweep runs it")
	}
	chromium, folder := testenv.Program(t, "chromium", "chromium"), t.TempDir()
	var files []string
	save := func(kind, text string) {
		files = append(files, strings.Replace(kind, ".", fmt.Sprint(len(files), "."), 1))
		testenv.Write(t, folder, files[len(files)-1], text)
	}
	// Only pages with a script in them can prove anything.
	tricky := slices.DeleteFunc(shuffled(5000), func(page string) bool { return !strings.Contains(page, run) || CheckHTML(page) != nil })
	for _, page := range append(passivePages(), tricky[:100]...) {
		save("passive.html", page+"\n</body>")
	}
	for _, drawing := range passiveDrawings() {
		save("passive.svg", drawing)
	}
	passive := len(files)
	for _, page := range activePages() {
		save("active.html", page.text+"\n</body>")
	}
	for _, drawing := range activeDrawings() {
		save("active.svg", drawing.text)
	}
	active := files[passive:]
	index := testenv.Write(t, folder, "index.html", strings.Replace(opener, "NAMES", `'`+strings.Join(files, `','`)+`'`, 1))

	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND", "--user-data-dir=" + t.TempDir(),
		"--allow-file-access-from-files", "--enable-logging=stderr",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	browser := testenv.Start(t, exec.Command(chromium, append(args, "file://"+index)...))
	for _, name := range files {
		browser.Await("SHOWN " + name)
	}
	for _, name := range active {
		browser.Until(name+" has run", func() bool { return strings.Contains(browser.Output(), "RAN"+folder+"/"+name) })
	}
	for line := range strings.Lines(browser.Output()) {
		if strings.Contains(line, `"RAN`) && !strings.Contains(line, "/active") {
			t.Errorf("an accepted page ran a script: %s", line)
		}
	}
	browser.Stop(os.Interrupt)
}
