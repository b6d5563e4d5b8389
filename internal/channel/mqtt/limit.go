package mqtt

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
)

const (
	publishPacket = 3
	// maxOtherPacket bounds what is not a PUBLISH. The longest is a SUBACK.
	maxOtherPacket = 64 << 10
	// standIn is the topic of the notice that replaces an oversized message.
	// Brokers keep $ topics to themselves, and we subscribe to none.
	standIn      = "$edgeclaw/oversized"
	errMalformed = linkError("what the broker sent is not MQTT")
)

// inbound is a message from the broker.
type inbound struct {
	topic    string
	payload  []byte
	retained bool
	// An oversized message has no payload, only its size and perhaps its id.
	oversized int
	id        string

	packet      uint16 // 0 at QoS 0
	redelivered bool
}

// newInbound reads a message as limited passed it on.
func newInbound(topic string, payload []byte, retained bool) inbound {
	if topic != standIn || len(payload) < 4 {
		return inbound{topic: topic, payload: payload, retained: retained}
	}
	id, topic, _ := strings.Cut(string(payload[4:]), " ")
	if names.CheckID(id) != nil { // nothing stops a broker from sending this topic itself
		id = ""
	}
	return inbound{topic: topic, retained: retained, oversized: int(binary.BigEndian.Uint32(payload)), id: id}
}

// limited reads past each oversized message without keeping it, and gives paho
// a short notice with the same flags and packet id to acknowledge in its place.
// paho's own limit hangs up instead, and the broker sends the message again.
type limited struct {
	net.Conn
	source     *bufio.Reader
	maxPayload int

	head []byte // what is left to pass on of the current packet's start
	rest int    // how many bytes of it then follow from source
}

func limit(conn net.Conn, maxPayload int) *limited {
	return &limited{Conn: conn, source: bufio.NewReader(conn), maxPayload: maxPayload}
}

func (l *limited) Read(p []byte) (n int, err error) {
	if len(l.head) == 0 && l.rest == 0 {
		if l.head, l.rest, err = l.nextPacket(); err != nil {
			return 0, err
		}
	}
	if len(l.head) > 0 {
		n = copy(p, l.head)
		l.head = l.head[n:]
		return n, nil
	}
	n, err = l.source.Read(p[:min(len(p), l.rest)])
	l.rest -= n
	return n, err
}

func (l *limited) nextPacket() (head []byte, rest int, err error) {
	first, length, err := l.readFixedHeader()
	if err != nil {
		return nil, 0, err
	}
	if first>>4 != publishPacket {
		if length > maxOtherPacket {
			return nil, 0, errMalformed
		}
		return fixedHeader(first, length), length, nil
	}

	prefix, err := l.source.Peek(2)
	if err != nil {
		return nil, 0, err
	}
	topicEnd := 2 + int(binary.BigEndian.Uint16(prefix))
	headerEnd := topicEnd
	if qos := first >> 1 & 3; qos > 0 {
		headerEnd += 2 // the packet id
	}
	size := length - headerEnd
	if size < 0 {
		return nil, 0, errMalformed
	}
	if size <= l.maxPayload {
		return fixedHeader(first, length), length, nil
	}

	header := make([]byte, headerEnd)
	if _, err := io.ReadFull(l.source, header); err != nil {
		return nil, 0, err
	}
	var finder idFinder
	if _, err := io.CopyN(&finder, l.source, int64(size)); err != nil {
		return nil, 0, err
	}
	notice := append(binary.BigEndian.AppendUint16(nil, uint16(len(standIn))), standIn...)
	notice = append(notice, header[topicEnd:]...)
	notice = binary.BigEndian.AppendUint32(notice, uint32(size))
	notice = fmt.Appendf(notice, "%s %s", finder.id(), header[2:topicEnd])
	return append(fixedHeader(first, len(notice)), notice...), 0, nil
}

func (l *limited) readFixedHeader() (first byte, length int, err error) {
	if first, err = l.source.ReadByte(); err != nil {
		return 0, 0, err
	}
	for shift := 0; shift < 28; shift += 7 {
		digit, err := l.source.ReadByte()
		if err != nil {
			return 0, 0, err
		}
		if length |= int(digit&0x7f) << shift; digit < 0x80 {
			return first, length, nil
		}
	}
	return 0, 0, errMalformed
}

func fixedHeader(first byte, length int) []byte {
	return binary.AppendUvarint([]byte{first}, uint64(length))
}
