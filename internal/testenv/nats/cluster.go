// Package nats runs a cluster of three real NATS servers for tests, from the
// files in packaging/brokers. Whatever it starts ends with the test.
package nats

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
)

const install = "go install github.com/nats-io/nats-server/v2@v2.15.3"

// Cluster is three nodes on loopback.
type Cluster struct {
	Nodes  [3]Node
	CAFile string
}

// Node is one nats-server.
type Node struct {
	*testenv.Process
	PID int
	// Address is its MQTT listener's host and port.
	Address string

	t      testing.TB
	caFile string
}

// Start returns once every node takes MQTT clients. It changes only the files'
// addresses, paths and passwords. It has the operators op and op2, and a login for
// each device, in the group farm, with [testenv.Password].
func Start(t testing.TB, devices ...string) *Cluster {
	t.Helper()
	server, folder := program(t), t.TempDir()
	c := &Cluster{CAFile: testenv.Certificate(t, folder)}
	users := testenv.BrokerFile(t, "nats-users.conf", "CHANGE-", testenv.Password(""))
	users = testenv.RepeatEntry(t, users, `{ user: "op"`, "}}\n", "op", "op", "op2")
	testenv.Write(t, folder, "nats-users.conf", testenv.RepeatEntry(t, users, `{ user: "shed"`, "}}\n", "shed", devices...))
	address := func() string { return "127.0.0.1:" + mosquitto.FreePort(t) }
	routes := [3]string{address(), address(), address()}
	for i := range c.Nodes {
		name, listener := fmt.Sprint("nats", i+1), address()
		config := testenv.Write(t, folder, name+".conf", testenv.BrokerFile(t, "nats.conf",
			"127.0.0.1:4222", "127.0.0.1:-1", "0.0.0.0:8883", listener, "0.0.0.0:6222", routes[i],
			"nats1.example:6222", routes[0], "nats2.example:6222", routes[1], "nats3.example:6222", routes[2],
			"/etc/nats", folder, "/var/lib/nats", filepath.Join(folder, name), "CHANGE-", testenv.Password("")))
		// Real nodes have machines of their own. Starved of CPU, they hold elections and serve nobody.
		// Without the right to raise a priority, nice only warns.
		command := exec.Command("nice", "-n", "-10", server, "-c", config)
		command.Env = append(os.Environ(), "NODE="+name)
		process := testenv.Start(t, command)
		c.Nodes[i] = Node{Process: process, PID: command.Process.Pid, Address: listener, t: t, caFile: c.CAFile}
	}
	for _, node := range c.Nodes {
		// A login before there is a leader would wait for the whole of js_api_timeout.
		node.Until("a leader", func() bool { return strings.Contains(node.Output(), "metadata leader") })
	}
	for _, node := range c.Nodes {
		node.Until("MQTT", func() bool { return node.As("op").TryPublish("edgeclaw/nobody/cmd", nil) == nil })
	}
	return c
}

func program(t testing.TB) string {
	t.Helper()
	if path, err := exec.LookPath("nats-server"); err == nil {
		return path
	}
	folders := strings.Split(testenv.Run(t, ".", "go", "env", "GOBIN", "GOPATH"), "\n")
	for _, folder := range []string{folders[0], filepath.Join(folders[1], "bin")} {
		if path, err := exec.LookPath(filepath.Join(folder, "nats-server")); err == nil {
			return path
		}
	}
	testenv.Unsupported(t, "nats-server is missing: "+install)
	return ""
}

// URL names every node, as the setting broker does.
func (c *Cluster) URL() string {
	return fmt.Sprintf("tls://%s, tls://%s, tls://%s", c.Nodes[0].Address, c.Nodes[1].Address, c.Nodes[2].Address)
}

// As is Mosquitto's client with a user's login.
func (n Node) As(user string) mosquitto.Client {
	return mosquitto.ClientFor(n.t, "tls://"+n.Address).LoggedIn(user, n.caFile)
}

// Kill ends the node as a power cut would.
func (n Node) Kill() { n.Stop(syscall.SIGKILL) }
