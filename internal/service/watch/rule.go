package watch

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	maxSpec    = 8 << 10
	maxPattern = 512
	maxTime    = 366 * 24 * time.Hour
	minEvery   = 100 * time.Millisecond
)

// rule is a [Spec] that makes sense in itself, and who made it.
type rule struct {
	Spec
	maker      tools.Principal
	fromConfig bool

	kind                                        string // the source's key
	every, hold, cooldown, staleAfter, debounce time.Duration
	line, pattern                               *regexp.Regexp
	repeat                                      bool
}

// compile fails with a [*Fault].
func compile(spec Spec, maker tools.Principal, fromConfig bool) (*rule, error) {
	r := &rule{Spec: spec, maker: maker, fromConfig: fromConfig, every: 10 * time.Second}
	if err := names.CheckID(spec.Name); err != nil {
		return nil, faultf("name", `name it like "dry-soil"`, "a watch's name: %v", err)
	}
	if size := len(jsontext.Of(spec)); size > maxSpec {
		return nil, faultf("", "put the data in a workspace file, and give its path", "watch %q holds %d bytes, and the limit is %d", spec.Name, size, maxSpec)
	}
	if spec.Deliver != nil {
		r.Deliver = &Delivery{strings.ToLower(spec.Deliver.Channel), cmp.Or(spec.Deliver.Recipient, spec.Name)}
	}
	r.Bias = strings.ToLower(r.Bias)
	if err := cmp.Or(r.compileTimes(), r.compileSource(), r.compileCondition(), r.checkActions()); err != nil {
		return nil, err
	}
	if r.repeat = r.cooldown > 0 || r.kind == "event"; r.Repeat != nil {
		r.repeat = *r.Repeat
	}
	if r.repeat && r.kind == "gpio" && r.cooldown == 0 {
		return nil, faultf("repeat", "add a cooldown", "repeat would fire without pause for as long as the pin keeps its level")
	}
	return r, nil
}

func (r *rule) compileTimes() error {
	parse := func(key, text string, into *time.Duration, least, most time.Duration) (err error) {
		if text == "" {
			return nil
		}
		if *into, err = time.ParseDuration(strings.ToLower(strings.TrimSpace(text))); err != nil {
			return faultf(key, `write a time with its unit, such as "30s", "5m" or "24h"`, "%s cannot be %s", key, names.Quote(text))
		}
		if *into < least || *into > most {
			return faultf(key, "use "+least.String()+" to "+most.String(), "%s cannot be %s", key, names.Quote(text))
		}
		return nil
	}
	return cmp.Or(
		parse("poll.every", cmp.Or(r.Poll, &Poll{}).Every, &r.every, minEvery, maxTime),
		parse("hold", r.Hold, &r.hold, 0, maxTime),
		parse("cooldown", r.Cooldown, &r.cooldown, 0, maxTime),
		parse("stale_after", r.StaleAfter, &r.staleAfter, time.Second, maxTime),
		parse("debounce", r.Debounce, &r.debounce, 0, 10*time.Second),
	)
}

// given lists the keys that are set.
func given(keys map[string]bool) (set []string) {
	for key, isSet := range keys {
		if isSet {
			set = append(set, key)
		}
	}
	slices.Sort(set)
	return set
}

func (r *rule) compileSource() (err error) {
	kinds := given(map[string]bool{
		"poll": r.Poll != nil, "value": r.Value != "", "console": r.Console != "", "gpio": r.GPIO != "", "event": r.Event != "", "topic": r.Topic != "",
	})
	switch len(kinds) {
	case 0:
		return faultf("", "give it one of poll, value, console, gpio, event and topic", "watch %q has nothing to watch", r.Name)
	case 1:
		r.kind = kinds[0]
	default:
		return faultf(kinds[1], "make a watch for each", "watch %q has both %s and %s", r.Name, kinds[0], kinds[1])
	}
	goesWith := map[string][]string{
		"board": {"value", "console", "gpio"}, "field": {"poll", "event", "topic"}, "bias": {"gpio"}, "debounce": {"gpio"},
		"retained": {"topic"}, "stale_after": {"value", "console", "event", "topic"},
	}
	for _, key := range given(map[string]bool{
		"board": r.Board != "", "field": r.Field != "", "bias": r.Bias != "", "debounce": r.Debounce != "", "retained": r.Retained, "stale_after": r.StaleAfter != "",
	}) {
		if !slices.Contains(goesWith[key], r.kind) {
			return faultf(key, "it goes with "+strings.Join(goesWith[key], ", "), "%s means nothing with %s", key, r.kind)
		}
	}
	if biases := []string{"pull-up", "pull-down", "none"}; r.Bias != "" && !slices.Contains(biases, r.Bias) {
		return faultf("bias", names.Suggest(r.Bias, biases), "bias cannot be %s", names.Quote(r.Bias))
	}
	if _, err := path.Match(r.Event, ""); err != nil {
		return faultf("event", `write a name, or a glob such as "board_*"`, "event cannot be %s", names.Quote(r.Event))
	}
	r.line, err = compilePattern("console", r.Console)
	return err
}

func compilePattern(key, text string) (*regexp.Regexp, error) {
	if text == "" {
		return nil, nil
	}
	if len(text) > maxPattern {
		return nil, faultf(key, "shorten it", "%s is over %d bytes long", key, maxPattern)
	}
	pattern, err := regexp.Compile(text)
	if err != nil {
		return nil, faultf(key, `write a regular expression, such as 'soil is (\d+)'`, "%s: %v", key, err)
	}
	return pattern, nil
}

func (r *rule) compileCondition() (err error) {
	tests := given(map[string]bool{
		"above": r.Above != nil, "below": r.Below != nil && r.Above == nil, "equals": r.Equals != nil, "matches": r.Matches != "", "changed": r.Changed,
	})
	band := r.Above != nil && r.Below != nil
	switch r.Equals.(type) {
	case map[string]any, []any:
		return faultf("equals", "use field to pick one part", "equals must be a number, text, true or false")
	}
	switch {
	case len(tests) > 1:
		return faultf(tests[1], "keep one; only above and below go together", "watch %q has both %s and %s", r.Name, tests[0], tests[1])
	case band && *r.Above == *r.Below:
		return faultf("below", "put them apart, or use equals", "above and below are the same")
	case r.Hysteresis < 0:
		return faultf("hysteresis", "it is a distance, whichever the direction", "hysteresis cannot be negative")
	case r.Hysteresis > 0 && !r.numeric():
		return faultf("hysteresis", "it goes with above, below or changed", "hysteresis means nothing here")
	case band && *r.Above > *r.Below && 2*r.Hysteresis > *r.Above-*r.Below:
		return faultf("hysteresis", "make it at most half the gap between below and above", "with this hysteresis the watch could never clear")
	}
	needLevel := given(map[string]bool{
		"hold": r.hold > 0 && r.bare(), "retained": r.Retained && r.bare(), "repeat": r.Repeat != nil && !r.level(), "on_clear": r.OnClear != nil && !r.level(),
	})
	if len(needLevel) > 0 {
		return faultf(needLevel[0], "add above, below, equals or matches", "%s needs a condition that can stay true", needLevel[0])
	}
	r.pattern, err = compilePattern("matches", r.Matches)
	return err
}

// level is a condition that is true or false of a value alone, and so has episodes.
func (r *rule) level() bool {
	return r.Above != nil || r.Below != nil || r.Equals != nil || r.Matches != ""
}

func (r *rule) bare() bool { return !r.level() && !r.Changed }

func (r *rule) numeric() bool {
	return r.Above != nil || r.Below != nil || r.Changed && r.Hysteresis > 0
}

// standing is a source that speaks only of changes, so that its last word holds.
// The others must confirm a condition with a new sample.
func (r *rule) standing() bool { return r.kind == "gpio" || r.kind == "event" || r.kind == "topic" }

// key keeps a config's watch from overwriting an added one of the same name.
func (r *rule) key() string {
	if r.fromConfig {
		return "config/" + r.Name
	}
	return r.Name
}

func (r *rule) same(other *rule) bool {
	return r.maker == other.maker && string(jsontext.Of(r.Spec)) == string(jsontext.Of(other.Spec))
}

// fingerprint changes when an episode that is under way loses its meaning. A new
// threshold keeps it, or else what the watch switched on would never be switched off.
func (r *rule) fingerprint() string {
	source := r.Source
	if source.Poll != nil {
		source.Poll = &Poll{Tool: source.Poll.Tool, Args: source.Poll.Args}
	}
	return digest(string(jsontext.Of([]any{source, r.level(), r.Changed, r.numeric()})))
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}
