package testenv

import (
	"net"
	"os"
	"os/exec"
	"testing"
)

// BusyboxSite serves a folder on loopback until the test ends. It runs BusyBox's
// httpd, with these further flags, for each connection, as inetd would.
func BusyboxSite(t testing.TB, folder string, flags ...string) (address string) {
	busybox := Program(t, "busybox", "busybox")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	done := make(chan struct{})
	t.Cleanup(func() { listener.Close(); <-done })
	go func() {
		defer close(done)
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			socket, _ := conn.(*net.TCPConn).File()
			httpd := exec.Command(busybox, append([]string{"httpd", "-i", "-h", folder}, flags...)...)
			httpd.Stdin, httpd.Stdout, httpd.Stderr = socket, socket, os.Stderr
			_ = httpd.Run() // the client sees what went wrong
			socket.Close()
			conn.Close()
		}
	}()
	return listener.Addr().String()
}
