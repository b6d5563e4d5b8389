package resident

import (
	"bytes"
	"encoding/json"

	"github.com/edgeclaw/edgeclaw/boards/firmware"
)

const (
	// idMark begins the id of every request of ours, so that a reply to anybody
	// else stays in the console.
	idMark    = "~"
	replyMark = `{"id":"` + idMark
	maxReply  = 512
)

type reply struct {
	ID     string `json:"id"`
	OK     bool   `json:"ok"`
	Result string `json:"result"`
	Error  string `json:"error"`
}

// sieve takes replies out of what a program prints, wherever in a line they begin.
type sieve struct {
	// held may yet turn out to be a reply.
	held []byte
	// greeting is how much of the hello line has just passed.
	greeting int
}

// sift returns what is the program's own, and tells of replies and hello lines in
// the order of their coming. It holds nothing back unless a reply is owed.
func (s *sieve) sift(data []byte, owed bool, onReply func(reply), onHello func()) (own []byte) {
	pass := func(count int) {
		for _, b := range s.held[:count] {
			if s.greets(b) {
				onHello()
			}
		}
		own, s.held = append(own, s.held[:count]...), append(s.held[:0], s.held[count:]...)
	}
	for _, b := range data {
		s.held = append(s.held, b)
		var parsed reply
		switch size := len(s.held); {
		case !owed:
			pass(size)
		case size <= len(replyMark) && b != replyMark[size-1] || size > maxReply:
			pass(size - bytes.Count([]byte{b}, []byte("{")))
		case bytes.HasSuffix(s.held, []byte(replyMark)):
			pass(size - len(replyMark)) // a reply that was cut short, if any
		case b == '\n' && json.Unmarshal(s.held, &parsed) == nil:
			s.held = s.held[:0]
			onReply(parsed)
		case b == '\n':
			pass(size)
		}
	}
	return own
}

// greets reports whether b completes the hello line, whose first byte is in it only once.
func (s *sieve) greets(b byte) bool {
	if s.greeting == len(firmware.Hello) || b != firmware.Hello[s.greeting] {
		s.greeting = 0
	}
	if b == firmware.Hello[s.greeting] {
		s.greeting++
	}
	return s.greeting == len(firmware.Hello)
}
