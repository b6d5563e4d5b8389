package mcp

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
)

const headerKeyword = "x-mcp-header"

// mirrors are the arguments that also travel as headers, for proxies to route by. Each
// header has the path of its argument.
type mirrors map[string][]string

func findMirrors(schema json.RawMessage) (mirrors, error) {
	if !bytes.Contains(schema, []byte(headerKeyword)) {
		return nil, nil
	}
	found := mirrors{}
	return found, found.collect(decode(schema), nil, true)
}

// collect walks a schema. reachable is true while only "properties" have led to it.
func (m mirrors) collect(value any, path []string, reachable bool) error {
	list, _ := value.([]any)
	for _, item := range list {
		if err := m.collect(item, nil, false); err != nil {
			return err
		}
	}
	schema, _ := value.(object)
	for keyword, inner := range schema {
		var err error
		switch keyword {
		case "const", "enum", "default", "examples":
		case headerKeyword:
			err = m.add(inner, schema["type"], path, reachable)
		case "properties":
			properties, _ := inner.(object)
			for name, property := range properties {
				if err := m.collect(property, append(slices.Clip(path), name), reachable); err != nil {
					return err
				}
			}
		default:
			err = m.collect(inner, nil, false)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (m mirrors) add(given, kind any, path []string, reachable bool) error {
	name, _ := given.(string)
	header := http.CanonicalHeaderKey("Mcp-Param-" + name)
	noToken := func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r) }
	kinds, isList := kind.([]any)
	if !isList {
		kinds = []any{kind}
	}
	compound := slices.ContainsFunc(kinds, func(kind any) bool { return kind == "number" || kind == "object" || kind == "array" })
	if name == "" || strings.ContainsFunc(name, noToken) || m[header] != nil || !reachable || path == nil || compound {
		return fmt.Errorf("its %s %s is not valid", headerKeyword, names.Quote(name))
	}
	m[header] = path
	return nil
}

// header is what the stateless protocol adds to a call of this tool over HTTP.
func (m mirrors) header(tool string, args json.RawMessage) http.Header {
	header := http.Header{"Mcp-Name": {headerValue(tool)}}
	if len(m) == 0 {
		return header
	}
	all := decode(args)
	for name, path := range m {
		value := all
		for _, step := range path {
			fields, _ := value.(object)
			value = fields[step]
		}
		switch value := value.(type) {
		case string:
			header.Set(name, headerValue(value))
		case json.Number:
			number, _ := value.Float64()
			header.Set(name, strconv.FormatFloat(number, 'f', -1, 64))
		case bool:
			header.Set(name, strconv.FormatBool(value))
		}
	}
	return header
}

func headerValue(text string) string {
	const before, after = "=?base64?", "?="
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) || strings.TrimSpace(text) != text ||
		strings.HasPrefix(text, before) && strings.HasSuffix(text, after) {
		return before + base64.StdEncoding.EncodeToString([]byte(text)) + after
	}
	return text
}
