package svd

import (
	"slices"
	"strconv"
	"strings"
)

// element is a part of a description as it was written: not derived, and not repeated.
type element struct {
	kind       kind
	line       int
	parent     *element
	properties []property
	children   []*element
}

type property struct{ key, value string }

// kind is an element's tag.
type kind string

const (
	kindDevice     kind = "device"
	kindCPU        kind = "cpu"
	kindPeripheral kind = "peripheral"
	kindCluster    kind = "cluster"
	kindRegister   kind = "register"
	kindField      kind = "field"
	kindValues     kind = "enumeratedValues"
	kindValue      kind = "enumeratedValue"
)

func (k kind) childNamed(tag string) (kind, bool) {
	var allowed []kind
	switch k {
	case kindDevice:
		allowed = []kind{kindPeripheral, kindCPU}
	case kindPeripheral, kindCluster:
		allowed = []kind{kindRegister, kindCluster}
	case kindRegister:
		allowed = []kind{kindField}
	case kindField:
		allowed = []kind{kindValues}
	case kindValues:
		allowed = []kind{kindValue}
	}
	for _, child := range allowed {
		if strings.EqualFold(tag, string(child)) {
			return child, true
		}
	}
	return "", false
}

// propertyNamed gives the usual spelling of a property that is kept, or "".
func propertyNamed(tag string) string {
	for _, key := range [...]string{
		"name", "description", "bitOffset", "bitWidth", "access", "value", "size", "addressOffset", "baseAddress", "lsb", "msb", "bitRange",
		"dim", "dimIncrement", "dimIndex", "readAction", "usage", "isDefault", "alternateGroup", "addressUnitBits", "endian",
	} {
		if len(tag) == len(key) && strings.EqualFold(tag, key) {
			return key
		}
	}
	return ""
}

// add makes a child, from keys and values in turn.
func (e *element) add(kind kind, pairs ...string) *element {
	child := &element{kind: kind, parent: e}
	for pair := range slices.Chunk(pairs, 2) {
		child.set(pair[0], pair[1])
	}
	e.children = append(e.children, child)
	return child
}

// set keeps the first value that says anything.
func (e *element) set(key, value string) {
	if _, has := e.get(key); !has && value != "" {
		e.properties = append(e.properties, property{key, value})
	}
}

func (e *element) get(key string) (string, bool) {
	for _, p := range e.properties {
		if p.key == key {
			return p.value, true
		}
	}
	return "", false
}

// name tells apart registers that share a name, by their alternate group.
func (e *element) name() string {
	name, _ := e.get("name")
	if group, ok := e.get("alternateGroup"); ok {
		return name + "_" + group
	}
	return name
}

// parseNumber reads decimal, 0x, and binary after # or 0b. A leading 0 is not octal.
func parseNumber(text string) (uint64, bool) {
	value, mask, ok := parsePattern(text)
	return value, ok && mask == ^uint64(0)
}

// parsePattern is parseNumber with an x for each binary digit that does not count.
func parsePattern(text string) (value, mask uint64, ok bool) {
	digits, base := strings.TrimPrefix(strings.ToLower(text), "+"), 10
	var ignored uint64
	if hex, is := strings.CutPrefix(digits, "0x"); is {
		digits, base = hex, 16
	} else if strings.HasPrefix(digits, "#") || strings.HasPrefix(digits, "0b") {
		digits, base = strings.TrimPrefix(strings.TrimPrefix(digits, "0b"), "#"), 2
		for _, digit := range digits {
			if ignored <<= 1; digit == 'x' {
				ignored |= 1
			}
		}
		digits = strings.ReplaceAll(digits, "x", "0")
	}
	value, err := strconv.ParseUint(digits, base, 64)
	return value, ^ignored, err == nil
}
