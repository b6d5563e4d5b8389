package mqtt

import (
	"net"
	"syscall"
)

// quickAck has TCP acknowledge at once what was read. Mosquitto by default holds
// a small packet back until its last one is acknowledged, and Linux waits 40 ms
// to do that, so a command that follows a PUBACK would stall.
func quickAck(conn *net.TCPConn) net.Conn {
	socket, err := conn.SyscallConn()
	if err != nil {
		return conn
	}
	return quickAcker{conn, socket}
}

type quickAcker struct {
	net.Conn
	socket syscall.RawConn
}

func (q quickAcker) Read(p []byte) (int, error) {
	n, err := q.Conn.Read(p)
	// The option does not stick, and without it we are only slower.
	_ = q.socket.Control(func(fd uintptr) {
		_ = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_QUICKACK, 1)
	})
	return n, err
}
