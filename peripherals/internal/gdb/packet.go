package gdb

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
)

// maxReply bounds a reply, both as it is sent and once it is expanded.
const maxReply = 64 << 10

var (
	errDamaged   = errors.New("a packet was damaged")
	errTooLong   = fmt.Errorf("a reply is longer than %d bytes", maxReply)
	errMalformed = errors.New("a reply is not in the remote protocol")
)

func checksum(payload []byte) (sum byte) {
	for _, value := range payload {
		sum += value
	}
	return sum
}

func frame(payload []byte) []byte {
	return fmt.Appendf(nil, "$%s#%02x", payload, checksum(payload))
}

// readPacket reads the rest of a packet whose "$" has come, and expands it.
func readPacket(wire io.ByteReader) ([]byte, error) {
	var packet []byte
	for end := -1; end < 0 || len(packet) < end+3; {
		value, err := wire.ReadByte()
		switch {
		case err != nil:
			return nil, err
		case end < 0 && value == '#':
			end = len(packet)
		case end < 0 && len(packet) == maxReply:
			return nil, errTooLong
		}
		packet = append(packet, value)
	}
	payload, digits := packet[:len(packet)-3], packet[len(packet)-2:]
	if sum, err := hex.DecodeString(string(digits)); err != nil || sum[0] != checksum(payload) {
		return nil, errDamaged
	}
	return expand(payload)
}

// expand undoes run-length encoding: "*" and a count repeat the byte before them.
func expand(payload []byte) ([]byte, error) {
	const countBias = 29
	expanded := make([]byte, 0, len(payload))
	for i := 0; i < len(payload); i++ {
		if payload[i] != '*' {
			expanded = append(expanded, payload[i])
		} else if i++; i == len(payload) || len(expanded) == 0 || payload[i] < ' ' {
			return nil, errMalformed
		} else {
			expanded = append(expanded, bytes.Repeat(expanded[len(expanded)-1:], int(payload[i]-countBias))...)
		}
		if len(expanded) > maxReply {
			return nil, errTooLong
		}
	}
	return expanded, nil
}

// escape appends binary data to a payload, which at worst doubles it.
func escape(payload, data []byte) []byte {
	for _, value := range data {
		switch value {
		case '#', '$', '}', '*':
			payload = append(payload, '}', value^0x20)
		default:
			payload = append(payload, value)
		}
	}
	return payload
}

func unescape(payload []byte) ([]byte, error) {
	var data []byte
	for {
		plain, rest, escaped := bytes.Cut(payload, []byte("}"))
		data = append(data, plain...)
		if !escaped {
			return data, nil
		}
		if len(rest) == 0 {
			return nil, errMalformed
		}
		data, payload = append(data, rest[0]^0x20), rest[1:]
	}
}

// printed is the text of an "O" packet, which may come before any reply.
func printed(packet []byte) (text []byte, ok bool) {
	digits, ok := bytes.CutPrefix(packet, []byte("O"))
	if !ok {
		return nil, false
	}
	text, err := hex.DecodeString(string(digits))
	return text, err == nil
}

// isStop recognises the news that the core has stopped, which servers send unasked.
func isStop(packet []byte) bool {
	if len(packet) < 3 || packet[0] != 'S' && packet[0] != 'T' {
		return false
	}
	_, err := hex.DecodeString(string(packet[1:3]))
	return err == nil
}

// isError tells "E01" and "E.text" from data, which has an even count of digits.
func isError(packet []byte) bool {
	return len(packet) == 3 && packet[0] == 'E' || bytes.HasPrefix(packet, []byte("E."))
}
