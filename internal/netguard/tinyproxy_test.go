package netguard

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os/exec"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

// The tunnel is asked for directly: judging would refuse the test's own server.
func TestTunnelThroughTinyproxy(t *testing.T) {
	program := testenv.Program(t, "tinyproxy", "tinyproxy-bin")
	free, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Must(t, err)
	free.Close()
	settings := fmt.Sprintf("Listen 127.0.0.1\nPort %d\nBasicAuth me secret\nLogLevel Info\n", free.Addr().(*net.TCPAddr).Port)
	process := testenv.Start(t, exec.Command(program, "-d", "-c", testenv.Write(t, t.TempDir(), "tinyproxy.conf", settings)))
	process.Await("Accepting connections")
	guard, target := Guard{}.withDefaults(), serve(t, echoHost).Listener.Addr().String()
	proxy := &url.URL{Scheme: "http", Host: free.Addr().String()}

	if _, err := guard.tunnel(t.Context(), proxy, target); err == nil || !strings.Contains(Explain(err).Hint, "login") {
		t.Errorf("with no login: %v", err)
	}
	proxy.User = url.UserPassword("me", "secret")
	conn, err := guard.tunnel(t.Context(), proxy, target)
	testenv.Must(t, err)
	defer conn.Close()
	fmt.Fprint(conn, "GET / HTTP/1.1\r\nHost: a.test\r\n\r\n")
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	testenv.Must(t, err)
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); string(body) != "a.test" {
		t.Errorf("got %q", body)
	}
}
