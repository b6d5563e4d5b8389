//go:build wasip1

// Command wasi-modbus is a plug-in tool that decodes a Modbus RTU answer, as soil
// probes and power meters send them. It reads one JSON object and prints one.
package main

import (
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
)

type request struct {
	Frame     string `json:"frame"`
	Type      string `json:"type"`
	SwapWords bool   `json:"swap_words"`
}

type answer struct {
	Unit      byte   `json:"unit"`
	Function  byte   `json:"function"`
	Values    []any  `json:"values,omitempty"`
	Exception string `json:"exception,omitempty"`
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run() error {
	var r request
	if err := json.NewDecoder(os.Stdin).Decode(&r); err != nil {
		return err
	}
	frame, err := hex.DecodeString(strings.NewReplacer("0x", "", " ", "", ":", "", ",", "", "\r", "", "\n", "").Replace(strings.ToLower(r.Frame)))
	if err != nil || len(frame) < 5 {
		return errors.New("the frame must be at least 5 bytes, in hex")
	}
	body, sent := frame[:len(frame)-2], binary.LittleEndian.Uint16(frame[len(frame)-2:])
	if crc(body) != sent {
		return fmt.Errorf("the CRC is %04x and should be %04x: check the wiring, baud rate and parity", sent, crc(body))
	}
	a, data := answer{Unit: body[0], Function: body[1] & 0x7f}, body[3:]
	switch {
	case body[1]&0x80 != 0:
		a.Exception = exception(body[2])
	case a.Function < 1 || a.Function > 4 || int(body[2]) != len(data):
		return errors.New("it is not an answer to a read (functions 1 to 4)")
	case a.Function <= 2:
		for bit := range 8 * len(data) {
			a.Values = append(a.Values, data[bit/8]>>(bit%8)&1 == 1)
		}
	default:
		if a.Values, err = registers(data, r); err != nil {
			return err
		}
	}
	return json.NewEncoder(os.Stdout).Encode(a)
}

func registers(data []byte, r request) (values []any, _ error) {
	size := 2
	if strings.HasSuffix(r.Type, "32") {
		size = 4
	}
	if len(data)%size != 0 {
		return nil, fmt.Errorf("%d bytes do not make whole values of %d bytes", len(data), size)
	}
	for ; len(data) > 0; data = data[size:] {
		bits := uint32(binary.BigEndian.Uint16(data))
		if size == 4 {
			if bits = binary.BigEndian.Uint32(data); r.SwapWords {
				bits = bits<<16 | bits>>16
			}
		}
		values = append(values, value(bits, r.Type))
	}
	return values, nil
}

func value(bits uint32, kind string) any {
	switch kind {
	case "int16":
		return int16(bits)
	case "int32":
		return int32(bits)
	case "float32":
		number := math.Float32frombits(bits)
		if math.IsNaN(float64(number)) || math.IsInf(float64(number), 0) {
			return nil // Meters send these for "no reading", and JSON has neither.
		}
		return number
	}
	return bits
}

func exception(code byte) string {
	known := map[byte]string{1: "illegal function", 2: "illegal data address", 3: "illegal data value", 4: "device failure", 6: "device busy"}
	if name, ok := known[code]; ok {
		return name
	}
	return fmt.Sprint("code ", code)
}

func crc(data []byte) uint16 {
	sum := uint16(0xffff)
	for _, b := range data {
		sum ^= uint16(b)
		for range 8 {
			sum = sum>>1 ^ 0xa001*(sum&1)
		}
	}
	return sum
}
