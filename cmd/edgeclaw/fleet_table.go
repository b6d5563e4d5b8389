package main

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/fleet"
	"github.com/edgeclaw/edgeclaw/internal/tty"
)

const maxColumns, maxCell = 8, 200

// tabulate gives each field of the results a column, if they are few and plain.
func tabulate(answers []fleet.Answer) table {
	fields, seen, plain := make([]map[string]json.RawMessage, len(answers)), map[string]bool{}, true
	for i, answer := range answers {
		plain = plain && (!answer.OK || json.Unmarshal(answer.Result, &fields[i]) == nil)
		for name, value := range fields[i] {
			seen[name], plain = true, plain && value[0] != '{' && value[0] != '['
		}
	}
	columns := slices.Sorted(maps.Keys(seen))
	if plain = plain && len(columns) > 0 && len(columns) <= maxColumns; !plain {
		columns = []string{"result"}
	}
	var rows, failures table
	for i, answer := range answers {
		cells := []any{answer.Device, "ok"}
		switch {
		case !answer.OK:
			failures.add(answer.Device, cell(string(answer.Error.Code)), cell(answer.Error.Message))
			continue
		case plain:
			for _, name := range columns {
				text := string(fields[i][name])
				_ = json.Unmarshal(fields[i][name], &text) // only a string loses its quotes
				cells = append(cells, cell(text))
			}
		default:
			cells = append(cells, cell(string(answer.Result)))
		}
		rows.add(cells...)
	}
	var head table
	titles := []any{"DEVICE", "STATUS"}
	for _, name := range columns {
		titles = append(titles, cell(strings.ToUpper(name)))
	}
	if len(answers) > 0 {
		head.add(titles...)
	}
	// A message is its row's last cell, so it widens no column.
	return slices.Concat(head, rows, failures)
}

func cell(text string) string {
	text = oneLine(text)
	if short := tty.Clip(text, maxCell); short != text {
		return short + "…"
	}
	return text
}
