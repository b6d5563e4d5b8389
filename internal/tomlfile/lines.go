package tomlfile

import (
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

type lineIndex struct {
	starts []uint32 // the offset of each line
	lines  map[string]int
	// entries counts the [[tables]] seen under each key.
	entries map[string]int
}

// indexLines finds the line of every key in a valid document.
func indexLines(text []byte) map[string]int {
	index := lineIndex{starts: []uint32{0}, lines: map[string]int{}, entries: map[string]int{}}
	for i, b := range text {
		if b == '\n' {
			index.starts = append(index.starts, uint32(i+1))
		}
	}
	var parser unstable.Parser
	parser.Reset(text)
	table := ""
	for parser.NextExpression() {
		if node := parser.Expression(); node.Kind == unstable.KeyValue {
			index.value(index.key(table, node), node.Value())
		} else {
			table = index.key("", node)
		}
	}
	return index.lines
}

// key notes each part of a node's dotted key, and returns the whole.
func (x lineIndex) key(key string, node *unstable.Node) string {
	for parts := node.Key(); parts.Next(); {
		key = join(key, strings.ToLower(string(parts.Node().Data)))
		x.note(key, parts.Node())
		if node.Kind == unstable.ArrayTable && parts.IsLast() {
			x.entries[key]++
		}
		if count := x.entries[key]; count > 0 {
			key = joinIndex(key, count-1)
			x.note(key, parts.Node())
		}
	}
	return key
}

func (x lineIndex) value(key string, node *unstable.Node) {
	for i, children := 0, node.Children(); children.Next(); i++ {
		if child := children.Node(); child.Kind == unstable.KeyValue {
			x.value(x.key(key, child), child.Value())
		} else {
			item := joinIndex(key, i)
			x.note(item, child)
			x.value(item, child)
		}
	}
}

func (x lineIndex) note(key string, node *unstable.Node) {
	if x.lines[key] == 0 && node.Raw.Length > 0 {
		x.lines[key], _ = slices.BinarySearch(x.starts, node.Raw.Offset+1)
	}
}
