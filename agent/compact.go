package agent

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// minResult is the least of a result that is still worth showing.
	minResult = 256
	// maxSummary is in bytes.
	maxSummary = 3 << 10
	// summaryCalls is how many of a turn's calls its summary names.
	summaryCalls = 6
)

// end closes the turn with its answer, and returns what the session keeps. Past limit
// it goes down to a third at once, since each compaction costs a server its cache.
func (c conversation) end(answer string, limit int) history {
	last := slices.Concat(c.current, turn{{Role: RoleAssistant, Text: answer}})
	h := c.earlier
	h.Turns = append(slices.Clip(h.Turns), last)
	if slices.Concat(h.Turns...).size() <= limit {
		return h
	}
	for shorter := true; shorter && last.size() > limit/2; {
		last, shorter = last.halved()
	}
	if last.size() > limit/2 {
		answer = strings.TrimSpace(last.calls() + "\n" + opening(answer, limit/4))
		last = turn{{Role: RoleUser, Text: opening(last[0].Text, limit/4)}, {Role: RoleAssistant, Text: answer}}
	}
	first := len(h.Turns) - 1
	h.Turns[first] = last
	for size := last.size(); first > 0; first-- {
		if size += h.Turns[first-1].size(); size > limit/3 {
			break
		}
	}
	return h.summarised(first)
}

// makeRoom gives up a part of the conversation that did not fit the model's context,
// and reports whether there was any to give up.
func (c *conversation) makeRoom(cutShort bool) (made bool) {
	switch turns := len(c.earlier.Turns); {
	case turns > 0 && cutShort:
		c.earlier = c.earlier.summarised(turns) // a history that only just fits would leave no room, now or later
	case turns > 0:
		c.earlier = c.earlier.summarised((turns + 1) / 2)
	case cutShort:
		return false
	default:
		if c.current, made = c.current.halved(); made || len(c.earlier.Summary) == 0 {
			return made
		}
		c.earlier.Summary = nil
	}
	return true
}

// halved clips the longest results and arguments to half, if they are still long.
func (t turn) halved() (_ turn, shorter bool) {
	t = slices.Clone(t)
	var texts []*string
	for i := range t {
		if t[i].Role == RoleTool {
			texts = append(texts, &t[i].Text)
		}
		t[i].Calls = slices.Clone(t[i].Calls)
		for j := range t[i].Calls {
			texts = append(texts, &t[i].Calls[j].Args)
		}
	}
	longest := 0
	for _, text := range texts {
		longest = max(longest, len(*text))
	}
	for _, text := range texts {
		*text = string(tools.Clip([]byte(*text), max(longest/2, minResult)))
	}
	return t, longest > minResult
}

// summarised puts a line in the place of each of the first n turns. The lines are
// excerpts: that takes no request, and a small model's summary would invent.
func (h history) summarised(n int) history {
	h.Summary = slices.Clone(h.Summary)
	for _, t := range h.Turns[:n] {
		line := fmt.Sprintf("User: %s %s You: %s", oneLine(t[0].Text, 200), t.calls(), oneLine(t[len(t)-1].Text, 120))
		h.Summary = append(h.Summary, strings.Join(strings.Fields(line), " "))
	}
	// The first stays, since it often says what the whole conversation is about.
	for len(h.Summary) > 2 && len(strings.Join(h.Summary, "\n")) > maxSummary {
		h.Summary = slices.Delete(h.Summary, 1, 2)
	}
	h.Turns = h.Turns[n:]
	return h
}

// calls says how the turn's last calls ended. It holds nothing of their results, which
// must not come to stand in the user's message.
func (t turn) calls() string {
	var made []string
	for i, message := range t {
		for j, call := range message.Calls[:min(len(message.Calls), len(t)-i-1)] {
			outcome := "ok"
			if result := parseObject([]byte(t[i+1+j].Text)); result.text("ok") == "false" {
				outcome = cmp.Or(oneLine(parseObject(result.get("error")).text("code"), 24), "failed")
			}
			made = append(made, fmt.Sprintf("%s %s %s", call.Tool, oneLine(call.Args, 60), outcome))
		}
	}
	if earlier := len(made) - summaryCalls; earlier > 0 {
		made = append([]string{fmt.Sprint(earlier, " earlier")}, made[earlier:]...)
	}
	if len(made) == 0 {
		return ""
	}
	return "(Calls: " + strings.Join(made, "; ") + ")"
}
