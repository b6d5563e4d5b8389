package gdb

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

func packet(payload string) string { return string(frame([]byte(payload))) }

// scripted is a server that sends the next of its responses at each packet or "-".
// heard ends the connection and returns those.
func scripted(t *testing.T, responses ...string) (conn net.Conn, heard func() []string) {
	conn, server := net.Pipe()
	var requests []string
	pending, done := make(chan string, len(responses)), make(chan struct{})
	go func() {
		for response := range pending {
			_, _ = io.WriteString(server, response)
		}
	}()
	go func() {
		defer close(done)
		defer close(pending)
		for wire := bufio.NewReader(server); ; {
			first, err := wire.ReadByte()
			request := []byte{first}
			switch {
			case err != nil:
				return
			case first == '+':
				continue
			case first == '$':
				request, _ = readPacket(wire)
			}
			if requests = append(requests, string(request)); len(requests) <= len(responses) {
				pending <- responses[len(requests)-1]
			}
		}
	}()
	heard = func() []string { conn.Close(); <-done; return requests }
	t.Cleanup(func() { heard() })
	return conn, heard
}

func attached(t *testing.T, responses ...string) (*Client, func() []string) {
	conn, heard := scripted(t, append([]string{"+" + packet("PacketSize=64")}, responses...)...)
	client, err := Attach(t.Context(), conn)
	if err != nil {
		t.Fatal(err)
	}
	return client, func() []string { return heard()[1:] }
}

func TestAReadGetsItsOwnReplyOrFails(t *testing.T) {
	good, empty := packet("e1020304"), packet("")
	for name, test := range map[string]struct {
		responses []string
		want      string
	}{
		"plain":               {[]string{"+" + good}, "e1020304"},
		"short":               {[]string{"+" + packet("E102")}, "e102"},
		"run-length":          {[]string{"+" + packet("0*!123")}, "00000123"},
		"unasked stops":       {[]string{packet("T02thread:01;") + "+" + packet("S05") + good}, "e1020304"},
		"output":              {[]string{"+" + packet("O") + packet("O6869") + good}, "e1020304"},
		"stale reply":         {[]string{packet("ffffffff") + "+" + good}, "e1020304"},
		"noise":               {[]string{"\x00++-x" + good}, "e1020304"},
		"damaged reply":       {[]string{"+$ffffffff#00", good}, "e1020304"},
		"damaged request":     {[]string{"-", "+" + good, "+" + empty}, "e1020304"},
		"refused when resent": {[]string{"-", "+" + packet("E05"), "+" + empty}, "link_failed"},
		"error":               {[]string{"+" + packet("E0E")}, "refused"},
		"error in words":      {[]string{"+" + packet("E.memtype")}, "refused"},
		"unsupported":         {[]string{"+" + empty}, "refused"},
		"always damaged":      {slices.Repeat([]string{"-"}, 20), "link_failed"},
		"silence":             {nil, "link_failed"},
		"more than was asked": {[]string{"+" + packet("0102030405")}, "link_failed"},
		"not hexadecimal":     {[]string{"+" + packet("OK")}, "link_failed"},
		"endless reply":       {[]string{"+$" + strings.Repeat("0", 2*maxReply)}, "link_failed"},
		"endless output":      {[]string{"+" + strings.Repeat(packet("O"+strings.Repeat("41", 1000)), 70) + good}, "link_failed"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client, _ := attached(t, test.responses...)
				data := make([]byte, 4)
				n, err := client.ReadSome(t.Context(), 0x100, data)
				got := fmt.Sprintf("%x", data[:n])
				if Refused(err) {
					got = "refused"
				} else if err != nil {
					got = string(tools.AsError(err).Code)
				}
				if got != test.want {
					t.Errorf("got %s (%v), want %s", got, err, test.want)
				}
			})
		})
	}
}

func TestARequestThatIsAnsweredTwiceDoesNotAnswerTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, _ := attached(t, "--", "+"+packet("aa"), "+"+packet("aa"), "+"+packet(""), "+"+packet("bb"))
		for _, want := range []string{"aa", "bb"} {
			if got, err := client.Query(t.Context(), "m0,1"); got != want {
				t.Errorf("got %q, %v, want %q", got, err, want)
			}
		}
	})
}

func TestNoPacketOutgrowsTheServersSize(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, heard := attached(t, slices.Repeat([]string{"+" + packet("OK")}, 8)...)
		data := []byte(strings.Repeat("#", 128))
		if client.Program(t.Context(), 0xf0000000, data) != nil || client.Write(t.Context(), 0xf0000000, data) != nil {
			t.Fatal("a write failed")
		}
		requests := heard()
		if len(requests) != 8 || slices.ContainsFunc(requests, func(r string) bool { return len(packet(r)) > 0x64 }) {
			t.Errorf("it sent %q", requests)
		}
		conn, _ := scripted(t, "+"+packet("PacketSize=8"))
		if _, err := Attach(t.Context(), conn); err == nil {
			t.Error("a packet size of 8 passed")
		}
	})
}

func TestEveryWaitEnds(t *testing.T) {
	for name, test := range map[string]struct {
		cancelAfter, want time.Duration
		code              tools.Code
	}{
		"an erase has time": {time.Hour, flashPatience, peripherals.LinkFailed},
		"cancelled":         {time.Second, time.Second + grace, tools.Timeout},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client, heard := attached(t, "+")
				ctx, cancel := context.WithTimeout(t.Context(), test.cancelAfter)
				defer cancel()
				began := time.Now()
				if err := client.Commit(ctx); tools.AsError(err).Code != test.code || time.Since(began) != test.want {
					t.Errorf("%v after %v", err, time.Since(began))
				}
				if _, err := client.Query(t.Context(), "g"); err == nil || len(heard()) != 1 {
					t.Error("it went on with a reply outstanding")
				}
			})
		})
	}
}
