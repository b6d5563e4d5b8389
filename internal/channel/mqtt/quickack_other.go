//go:build !linux

package mqtt

import "net"

// quickAck does nothing here: only Linux has TCP_QUICKACK.
func quickAck(conn *net.TCPConn) net.Conn { return conn }
