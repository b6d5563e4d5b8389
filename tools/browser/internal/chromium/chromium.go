// Package chromium finds and runs a browser that has no way of its own to the
// network, and leaves nothing behind.
package chromium

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"github.com/edgeclaw/edgeclaw/internal/childenv"
	"github.com/edgeclaw/edgeclaw/internal/excerpt"
	"github.com/edgeclaw/edgeclaw/internal/sandbox"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/browser/internal/cdp"
)

// Nowhere is a proxy that cannot be reached.
const Nowhere = "http://nowhere.invalid:1"

// starter moves the pipes to where Chromium wants them, and has it keep all its files in one folder.
const starter = `rmdir "$TMPDIR"; export TMPDIR="$HOME"; exec "$@" 3<&0 4>&1 </dev/null >&2`

// janitor removes that folder if we die without a word, once the sandbox has ended the browser.
const janitor = `read -r line || sleep 1; rm -rf -- "$1"`

// Find returns the path of program or, if that is empty, of any browser of Chromium's kind.
func Find(program string) (string, error) {
	candidates := []string{program}
	if program == "" {
		candidates = []string{
			"chromium", "chromium-browser", "google-chrome", "microsoft-edge", "brave-browser",
			"/Applications/Chromium.app/Contents/MacOS/Chromium", "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
		}
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return filepath.Abs(path)
		}
	}
	if program != "" {
		return "", tools.Errorf(tools.Unavailable, "%s is not a program", program).WithHint("correct chrome_path under [browser]")
	}
	return "", tools.Errorf(tools.Unavailable, "no browser is installed").
		WithHint("install one with `sudo apt install chromium`, or set chrome_path or cdp_http under [browser]")
}

// Flags are those of a browser that keeps its profile in folder.
func Flags(folder string, headless bool) []string {
	flags := []string{
		"--user-data-dir=" + filepath.Join(folder, "profile"),
		// Only a context that is given a proxy reaches anything.
		"--proxy-server=" + Nowhere, "--proxy-bypass-list=<-loopback>", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-quic",
		"--webrtc-ip-handling-policy=disable_non_proxied_udp", "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-domain-reliability", "--disable-breakpad",
		"--disable-extensions", "--disable-component-extensions-with-background-pages", "--disable-default-apps", "--disable-auto-reload",
		"--disable-features=AutofillServerCommunication,OptimizationHints,Translate,MediaRouter,WebRtcHideLocalIpsWithMdns,BackForwardCache," +
			"HttpsUpgrades,HttpsFirstBalancedMode,HttpsFirstModeIncognito,SpareRendererForSitePerProcess,PreloadTopChromeWebUI," +
			"WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,WebUIReloadButton",
		"--no-first-run", "--no-default-browser-check", "--password-store=basic", "--use-mock-keychain", "--deny-permission-prompts",
	}
	if headless {
		flags = append(flags, "--headless", "--disable-gpu", "--mute-audio")
	}
	if os.Geteuid() == 0 { // it will not start otherwise
		flags = append(flags, "--no-sandbox")
	}
	return flags
}

// Start runs a browser, and returns once it answers. stop ends it and removes its files.
func Start(ctx context.Context, program string, headless bool) (conn *cdp.Conn, stop func(), err error) {
	var env []string
	if !headless {
		if env, err = display(); err != nil {
			return nil, nil, err
		}
	}
	folder, remove, err := makeFolder()
	if err != nil {
		return nil, nil, tools.Errorf(tools.Unavailable, "the browser needs a temporary folder: %v", err).
			WithHint("make room there, or set TMPDIR to a writable folder")
	}
	commands, toBrowser := io.Pipe()
	fromBrowser, replies := io.Pipe()
	conn = cdp.OverPipe(fromBrowser, toBrowser)
	running, kill := context.WithCancel(context.Background())
	ended, log := make(chan struct{}), &excerpt.Buffer{Head: 300, Tail: 700}
	go func() {
		// Chromium's own sandbox cannot start inside ours, which here only ends all its processes.
		_, err := sandbox.New(sandbox.Options{Workspace: folder, Backend: sandbox.None}).Run(running, sandbox.Command{
			Args:    append([]string{"/bin/sh", "-c", starter, "sh", program, "--remote-debugging-pipe", "--no-startup-window"}, Flags(folder, headless)...),
			Network: true, Env: env, Input: commands, Stdout: replies, Stderr: log,
		})
		if err != nil && running.Err() == nil {
			_, _ = io.WriteString(log, err.Error())
		}
		replies.Close()
		remove()
		close(ended)
	}()
	stop = func() {
		kill()
		conn.Close()
		<-ended
	}
	if err := conn.Call(ctx, "", "Browser.getVersion", nil, nil); err != nil {
		stop()
		if errors.Is(err, context.Canceled) {
			return nil, nil, err
		}
		return nil, nil, tools.Errorf(tools.Unavailable, "%s did not start: %s", program, cmp.Or(strings.TrimSpace(log.String()), "it gave no answer")).
			WithHint("try `%s --headless --dump-dom about:blank` as edgeclaw's user, or use a browser on another host with cdp_http under [browser]", program)
	}
	return conn, stop, nil
}

func makeFolder() (folder string, remove func(), err error) {
	if folder, err = os.MkdirTemp("", "edgeclaw-browser-"); err != nil {
		return "", nil, err
	}
	if err := writePreferences(folder); err != nil {
		return "", nil, errors.Join(err, os.RemoveAll(folder))
	}
	cmd := exec.Command("/bin/sh", "-c", janitor, "edgeclaw", folder)
	cmd.Env, cmd.SysProcAttr = childenv.Plain(), &syscall.SysProcAttr{Setsid: true}
	lifeline, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return "", nil, errors.Join(err, os.RemoveAll(folder))
	}
	return folder, func() {
		// Either would do, and there is nobody to tell of a failure.
		_ = os.RemoveAll(folder)
		_, _ = io.WriteString(lifeline, "\n")
		_ = cmd.Wait()
	}, nil
}

// writePreferences switches off the check for a captive portal, which has no flag.
// After a TLS error it would ask Google, through the tab's own proxy.
func writePreferences(folder string) error {
	profile := filepath.Join(folder, "profile", "Default")
	if err := os.MkdirAll(profile, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(profile, "Preferences"), []byte(`{"alternate_error_pages": {"enabled": false}}`), 0o600)
}

// display is the variables by which a window finds the screen.
func display() (env []string, _ error) {
	if runtime.GOOS != "darwin" && os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY") == "" {
		return nil, tools.Errorf(tools.Unavailable, "there is no display on which to show the browser").
			WithHint("leave headless true, or start edgeclaw with DISPLAY or WAYLAND_DISPLAY set")
	}
	for _, name := range []string{"DISPLAY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR", "XDG_SESSION_TYPE"} {
		if value := os.Getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	return append(env, "XAUTHORITY="+cmp.Or(os.Getenv("XAUTHORITY"), filepath.Join(os.Getenv("HOME"), ".Xauthority"))), nil
}
