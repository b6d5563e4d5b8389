package mqtt

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

const maxTopicBytes, maxTopicLevels = 512, 32

// CheckFilter says why a broker would refuse a topic filter, or hang up on it.
func CheckFilter(filter string) error {
	if err := checkTopicText(filter); err != nil {
		return err
	}
	levels := strings.Split(filter, "/")
	if levels[0] == "$share" || levels[0] == "$queue" {
		return badTopic(filter, "is a shared subscription").WithHint("give the filter alone")
	}
	for i, level := range levels {
		if len(level) > 1 && strings.ContainsAny(level, "+#") || level == "#" && i < len(levels)-1 {
			return badTopic(filter, "has a misplaced wildcard").
				WithHint("+ stands for one whole level and # for all the rest, as in sensors/+/temperature or sensors/#")
		}
	}
	return nil
}

// checkTopic is [CheckFilter] for a topic to publish to.
func checkTopic(topic string) error {
	if strings.ContainsAny(topic, "+#") {
		return badTopic(topic, "has a wildcard").WithHint("+ and # are only for listening")
	}
	return checkTopicText(topic)
}

func checkTopicText(topic string) error {
	forbidden := func(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Noncharacter_Code_Point, r) }
	switch {
	case topic == "":
		return badTopic(topic, "is empty").WithHint("give one such as sensors/shed/temperature")
	case len(topic) > maxTopicBytes || strings.Count(topic, "/") >= maxTopicLevels:
		return badTopic(topic, "is too long").WithHint("the limits are %d bytes and %d levels", maxTopicBytes, maxTopicLevels)
	case !utf8.ValidString(topic) || strings.ContainsFunc(topic, forbidden):
		return badTopic(topic, "is not plain text").WithHint("use UTF-8 with no line breaks or other control characters")
	}
	return nil
}

func badTopic(topic, fault string) *tools.Error {
	return tools.Errorf(tools.InvalidArgs, "the topic %s %s", names.Quote(topic), fault)
}

// matches follows MQTT, in which a leading wildcard leaves out the $ topics.
func matches(filter, topic string) bool {
	if strings.HasPrefix(topic, "$") && !strings.HasPrefix(filter, "$") {
		return false
	}
	for {
		wanted, restOfFilter, filterGoesOn := strings.Cut(filter, "/")
		level, restOfTopic, topicGoesOn := strings.Cut(topic, "/")
		switch {
		case wanted == "#":
			return true
		case wanted != "+" && wanted != level:
			return false
		case !topicGoesOn:
			return !filterGoesOn || restOfFilter == "#"
		case !filterGoesOn:
			return false
		}
		filter, topic = restOfFilter, restOfTopic
	}
}
