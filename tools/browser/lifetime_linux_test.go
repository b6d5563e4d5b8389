package browser

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

// shortTemp is short because Chromium keeps a socket there.
func shortTemp(t *testing.T) string {
	needChromium(t)
	dir, err := os.MkdirTemp("", "b")
	testenv.Must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	t.Setenv("TMPDIR", dir)
	return dir
}

// processes are those whose command line holds all of words.
func processes(words ...string) (pids []int) {
	files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, file := range files {
		line, _ := os.ReadFile(file)
		if !slices.ContainsFunc(words, func(word string) bool { return !bytes.Contains(line, []byte(word)) }) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(file)))
			pids = append(pids, pid)
		}
	}
	return pids
}

func nothingIsLeft(dir string) bool {
	files, _ := os.ReadDir(dir)
	return len(files)+len(processes(dir+"/")) == 0
}

func TestSweepTheBrowserComesBackAfterACrashAndGoesWhenIdle(t *testing.T) {
	dir := shortTemp(t)
	t.Setenv("SOME_API_KEY", "hunter2")
	r := newRig(Options{})
	defer r.Close()
	u := r.user(t, tools.CLI)
	if !nothingIsLeft(dir) {
		t.Error("something started before the first call")
	}
	u.open("<body>")
	for _, pid := range processes(dir + "/") {
		if env, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid)); bytes.Contains(env, []byte("hunter2")) {
			t.Errorf("process %d has our secret", pid)
		}
	}
	for _, pid := range processes(dir+"/", "--no-startup-window") {
		_ = syscall.Kill(pid, syscall.SIGKILL) // one may end with another
	}
	u.fails(tools.Interrupted, "crashed", "browser_wait_for", "text", "never")
	r.options.IdleTimeout = time.Millisecond
	u.open("<title>Next</title>").has("title", "Next")
	testenv.Eventually(t, "the idle browser has gone", func() bool { return nothingIsLeft(dir) })
}

func TestSweepCloseEndsACallAndLeavesNothing(t *testing.T) {
	dir, server := shortTemp(t), privateSite(t)
	r := newRig(Options{})
	u, replies := r.user(t, tools.CLI), make(chan tools.Reply)
	go func() { replies <- u.call("browser_navigate", "url", server.URL+"/silent", "allow_private", true) }()
	testenv.Eventually(t, "the page is asked for", func() bool { return len(server.requested()) > 0 })
	r.Close()
	if !nothingIsLeft(dir) {
		t.Errorf("files or the processes %v are left", processes(dir+"/"))
	}
	if reply := <-replies; reply.OK || reply.Error.Code != tools.Interrupted {
		t.Errorf("the call gave %+v", reply.Error)
	}
}

func TestSweepNothingOutlivesOurSIGKILL(t *testing.T) {
	if os.Getenv("BROWSER_TEST_CHILD") != "" {
		newRig(Options{}).user(t, tools.CLI).open("<body>")
		fmt.Println("the page is open")
		time.Sleep(testenv.Patience)
	}
	dir := shortTemp(t)
	t.Setenv("BROWSER_TEST_CHILD", "1")
	child := testenv.Start(t, exec.Command(os.Args[0], "-test.run", "^"+t.Name()+"$"))
	child.Await("the page is open")
	if len(processes(dir+"/")) < 3 {
		t.Error("the browser's processes were not found")
	}
	child.Stop(syscall.SIGKILL)
	testenv.Eventually(t, "the browser and its profile have gone", func() bool { return nothingIsLeft(dir) })
}
