package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"golang.org/x/term"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/model"
	"github.com/edgeclaw/edgeclaw/peripherals/sim"
)

const chatConfig = "model = { base_url = %q, name = 'test' }\n"

type chatScreen struct {
	*screen
	command *exec.Cmd
}

func (h host) chat(t *testing.T, kind string, args ...string) chatScreen {
	command := h.command(append([]string{"agent"}, args...)...)
	command.Env = append(command.Env, "TERM="+kind)
	return chatScreen{onScreen(t, command), command}
}

func (s chatScreen) press(keys string) {
	_, err := s.WriteString(keys)
	testenv.Must(s.t, err)
}

func (s chatScreen) say(keys string, shown ...string) {
	s.t.Helper()
	s.await("> ")
	s.press(keys + "\r")
	for _, text := range shown {
		s.await(text)
	}
}

// ends checks the status and the terminal's settings, and returns the rest of the screen.
func (s chatScreen) ends(status int) string {
	s.t.Helper()
	var rest bytes.Buffer
	_, _ = rest.ReadFrom(s.File) // which fails once the chat has gone
	_ = s.command.Wait()
	fresh, other, err := pty.Open()
	testenv.Must(s.t, err)
	defer fresh.Close()
	defer other.Close()
	usual, _ := term.GetState(int(fresh.Fd()))
	mode, err := term.GetState(int(s.Fd()))
	testenv.Must(s.t, err)
	if got := s.command.ProcessState.ExitCode(); got != status || !reflect.DeepEqual(mode, usual) {
		s.t.Errorf("the chat ended with status %d and the settings %+v", got, mode)
	}
	return string(s.shown) + rest.String()
}

// inPieces streams an answer, and waits for goOn in place of each empty piece.
func inPieces(goOn <-chan struct{}, pieces ...string) model.Step {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for _, piece := range pieces {
			text, _ := json.Marshal(piece)
			fmt.Fprintf(w, "data: {\"choices\":[{\"delta\":{\"content\":%s}}]}\n\n", text)
			if w.(http.Flusher).Flush(); piece == "" {
				select {
				case <-goOn:
				case <-r.Context().Done():
				}
			}
		}
		fmt.Fprint(w, "data: {\"choices\":[{\"delta\":{},\"finish_reason\":\"stop\"}]}\n\ndata: [DONE]\n\n")
	}
}

func lastRequest(server *model.Server) string {
	requests := server.Requests()
	return string(requests[len(requests)-1].Body)
}

func TestTheChatStreamsEveryPieceAndNoEscapeSequence(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, prepare func(host) host) {
		goOn, many := make(chan struct{}), make([]string, 1500)
		for i := range many {
			many[i] = fmt.Sprint(i, ",")
		}
		server := model.Start(t, model.Call("file_read", `{"path": "gone\u001b[2J"}`),
			inPieces(goOn, append([]string{"The first words", "", "\x1b", "]0;title\a\u009b", "2J"}, many...)...))
		chat := prepare(newHost(t, chatConfig, server.URL)).chat(t, "xterm")
		chat.say("go", "* file_read", "gone", "\r\n", "gone", "\r\n", "The first words")
		close(goOn)
		chat.await(`\x1b]0;title\a\u009b2J` + strings.Join(many, "") + "\r\n")
		chat.press("\x04")
		wantParts(t, chat.ends(0), "!first words", "\x1b[?2004l")
	})
}

func TestCtrlCStopsTheTurnOrClearsTheLineAndTheChatGoesOn(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, prepare func(host) host) {
		server := model.Start(t, inPieces(nil, "Once upon a time", ""), model.Say("Second."), model.Say("Third."), model.Say("Fourth."))
		chat := prepare(newHost(t, chatConfig, server.URL)).chat(t, "xterm")
		chat.say("a story", "Once upon a time")
		chat.press("dropped\x03")
		chat.await("stopped")
		chat.say("cleared\x03\x1b[200~one\rtwo\x1b[201~", "Second.")
		wantParts(t, lastRequest(server), `"one\ntwo"`, "!dropped", "!cleared")
		chat.await("> ")
		testenv.Must(t, pty.Setsize(chat.File, &pty.Winsize{Rows: 10, Cols: 20}))
		chat.say("\x1b[A\x1b[A again", "Third.")
		wantParts(t, lastRequest(server), "a story again", "Second.")
		chat.say("/nwe", `did you mean "/new"`)
		chat.say("/help", "Ctrl-C stops")
		chat.say("/new", "session chat-")
		chat.say("afresh", "Fourth.")
		wantParts(t, lastRequest(server), "!Second.")
		chat.say("/exit")
		chat.ends(0)
	})
}

func TestTextTypedAheadAnswersNoQuestion(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, prepare func(host) host) {
		asked, typed := make(chan struct{}), make(chan struct{})
		write := model.Call("file_write", `{"path": "made", "content": "x"}`)
		server := model.Start(t, func(w http.ResponseWriter, r *http.Request) {
			close(asked)
			<-typed
			write(w, r)
		}, model.Say("Refused."), model.Say("Yes to what?"), write)
		h := prepare(newHost(t, chatConfig+"policy.model.ask = ['write']", server.URL))
		chat := h.chat(t, "xterm")
		chat.say("make it")
		<-asked
		chat.press("y\r")
		close(typed)
		chat.await("[y/N]")
		chat.press("n\r")
		chat.await("not approved")
		chat.await("Yes to what?")
		chat.say("again", "[y/N]")
		chat.press("y\x03")
		chat.await("stopped")
		if _, err := os.Stat(filepath.Join(h.home, "workspace", "made")); err == nil {
			t.Error("the file was written")
		}

		server.Add(write, model.Say("Written."))
		once := h.chat(t, "xterm", "-m", "make it")
		once.press("n\r")
		once.await("[y/N]")
		once.press("y\r")
		wantParts(t, once.ends(0), "Written.", "!not approved")
	})
}

func TestCtrlCInAFlashLeavesAWholeProgram(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, prepare func(host) host) {
		uno, err := boards.Builtin().Board("arduino-uno")
		testenv.Must(t, err)
		var pages atomic.Int64
		pressed := make(chan struct{})
		board, err := sim.New(sim.Options{Board: uno, Image: sim.Program(uno, "old", 700), OnReceive: func(command []byte) {
			if len(command) > 128 && pages.Add(1) == 3 {
				select {
				case <-pressed:
				case <-t.Context().Done():
				}
			}
		}})
		testenv.Must(t, err)
		t.Cleanup(func() { board.Close() })
		server := model.Start(t, model.Call("hardware_flash", `{"path": "new.hex"}`), model.Say("Still here."))
		h := newHost(t, chatConfig+"policy.model.allow = ['flash']\nperipherals.boards = [{ board = 'small', path = 'port' }]", server.URL)
		image, old, fresh := sim.Program(uno, "new", 700), board.Flash(), board.Flash()
		image.Overlay(0, fresh)
		testenv.Write(t, h.home, "boards/small.toml", smallUno)
		testenv.Write(t, h.home, "workspace/new.hex", image.IntelHex())
		testenv.Must(t, board.ServePTY(filepath.Join(h.home, "port")))
		chat := prepare(h).chat(t, "xterm")
		chat.say("flash it", "* hardware_flash", "write    [")
		chat.press("\x03\x03\x03")
		chat.await("safe point")
		close(pressed)
		chat.await("stopped")
		if now := board.Flash(); !bytes.Equal(now, fresh) && !bytes.Equal(now, old) || board.Stats().DamagedRuns > 0 {
			t.Errorf("the board holds or ran half a program: %+v", board.Stats())
		}
		chat.say("there?", "Still here.")
	})
}

func TestAnIdleChatKeepsTheStateUntilADaemonWantsIt(t *testing.T) {
	t.Parallel()
	server := model.Start(t, model.Say("First."), model.Say("Second."), model.Say("Third."))
	h := newHost(t, "")
	chat := h.chat(t, "xterm")
	chat.say("one", "no model is configured")
	testenv.Write(t, h.home, "config.toml", fmt.Sprintf(chatConfig, server.URL))
	chat.say("one", "First.")
	h.run("agent", "sessions")
	if _, err := os.Stat(filepath.Join(h.home, "edgeclaw.sock")); err != nil {
		t.Errorf("the chat let go for a command that it could serve: %v", err)
	}
	daemon := h.daemon()
	chat.say("two", "Second.", "> ")
	daemon.Stop(syscall.SIGKILL)
	chat.press("three\r")
	chat.await("Third.")
	wantParts(t, lastRequest(server), "First.", "Second.")
}

func TestADumbTerminalGetsNoEscapeSequence(t *testing.T) {
	t.Parallel()
	server := model.Start(t, model.Call("file_read", `{"path": "\u001b[2J"}`), model.Say("Done."))
	chat := newHost(t, chatConfig, server.URL).chat(t, "dumb")
	chat.say("helx\x7flo\x1b[D!\r\x04")
	wantParts(t, chat.ends(0), "hello!", "* file_read", "Done.", "!\x1b")
	wantParts(t, lastRequest(server), `"hello!"`)
}

func TestTheTerminalIsRestoredHoweverTheChatEnds(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGQUIT, 0} {
		chat := newHost(t, chatConfig, model.Start(t, inPieces(nil, "So far", "")).URL).chat(t, "xterm")
		chat.say("go", "So far")
		if signal == 0 {
			chat.press("\x1c")
		} else {
			testenv.Must(t, chat.command.Process.Signal(signal))
		}
		wantParts(t, chat.ends(exitFailed), "\x1b[?2004l")
	}
}

func TestOnlyAWordAfterASlashIsACommand(t *testing.T) {
	for line, want := range map[string]string{"/New": "/new", "/plan\nit": "/plan", "/dev/ttyACM0 is gone": "", " /tmp is full": "", "a /new": ""} {
		if got, _ := slashCommand(line); got != want {
			t.Errorf("%q is the command %q, want %q", line, got, want)
		}
	}
}
