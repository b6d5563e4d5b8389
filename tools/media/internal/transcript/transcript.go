// Package transcript takes the spoken words out of SubRip and WebVTT subtitles.
package transcript

import (
	"strings"

	"golang.org/x/net/html"
)

// Words returns each cue on a line, without its number, times and styling. text has
// LF line ends. ok is false for a text that has words but is not subtitles.
func Words(text string) (words string, ok bool) {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	webVTT := strings.HasPrefix(strings.ToUpper(lines[0]), "WEBVTT")
	var cues [][]string
	inCue := false
	for i, line := range lines {
		line = strings.TrimSpace(strings.TrimPrefix(line, "\ufeff")) // joined files keep their marks
		afterBlank := i == 0 || strings.TrimSpace(lines[i-1]) == ""
		switch {
		case isTiming(line):
			cues, inCue = append(cues, nil), true
		case line == "":
		case isNumber(line) && beforeTiming(lines[i+1:]) && (afterBlank || isTiming(lines[i+1])): // the next cue's
		case webVTT && afterBlank && (isBlock(line) || i+1 < len(lines) && isTiming(lines[i+1])):
			inCue = false
		case inCue:
			cues[len(cues)-1] = append(cues[len(cues)-1], line)
		}
	}
	var spoken []string
	for _, cue := range cues {
		if line := strings.Join(strings.Fields(unstyle(strings.Join(cue, " "))), " "); line != "" {
			spoken = append(spoken, line)
		}
	}
	return strings.Join(spoken, "\n"), webVTT || len(cues) > 0 || lines[0] == ""
}

func isNumber(line string) bool { return strings.Trim(line, "0123456789") == "" }

func isTiming(line string) bool {
	start, _, found := strings.Cut(line, "-->")
	return found && strings.Contains(start, ":") && strings.Trim(start, "0123456789:,. \t") == ""
}

// beforeTiming looks past blank lines, which a doubled line end puts everywhere.
func beforeTiming(rest []string) bool {
	for _, line := range rest {
		if strings.TrimSpace(line) != "" {
			return isTiming(line)
		}
	}
	return false
}

func isBlock(line string) bool {
	word := strings.Fields(line)[0]
	return word == "NOTE" || word == "STYLE" || word == "REGION" || word == "WEBVTT"
}

// unstyle drops tags such as <i>, <00:01.000> and {\an8}, and keeps a speaker's name and "a < b".
func unstyle(cue string) string {
	const maxTag = 256
	var plain strings.Builder
	for i := 0; i < len(cue); i++ {
		ahead, end := cue[i:min(len(cue), i+maxTag)], -1
		if strings.HasPrefix(ahead, `{\`) {
			end = strings.IndexByte(ahead, '}')
		} else if ahead[0] == '<' {
			if end = strings.IndexByte(ahead, '>'); end > 0 {
				name, note, _ := strings.Cut(ahead[1:end], " ")
				switch kind, _, _ := strings.Cut(strings.ToLower(name), "."); strings.Trim(kind, "/") {
				case "v":
					if note != "" {
						plain.WriteString(note + ": ")
					}
				case "br":
					plain.WriteByte(' ')
				case "b", "i", "u", "s", "c", "font", "lang", "ruby", "rt":
				default:
					if !isTiming(name + "-->") {
						end = -1
					}
				}
			}
		}
		if end < 0 {
			plain.WriteByte(cue[i])
		} else {
			i += end
		}
	}
	return html.UnescapeString(plain.String())
}
