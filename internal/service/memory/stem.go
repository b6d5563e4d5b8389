package memory

import "strings"

// isStopWord leaves out "can", "off" and "not", which mean something here.
func isStopWord(word string) bool {
	switch word {
	case "a", "about", "am", "an", "and", "any", "are", "as", "at", "be", "been", "but", "by", "could", "did", "do", "does",
		"for", "from", "had", "has", "have", "how", "i", "if", "in", "into", "is", "it", "its", "me", "my", "of", "on", "or",
		"our", "should", "so", "than", "that", "the", "their", "them", "then", "there", "these", "they", "this", "to", "was",
		"we", "were", "what", "when", "where", "which", "who", "why", "will", "with", "would", "you", "your":
		return true
	}
	return false
}

// stem takes the endings of number and tense off an English word. What is left need not
// be a word, only the same for each form.
func stem(word string) string {
	if len(word) < 4 || strings.ContainsFunc(word, func(r rune) bool { return r < 'a' || r > 'z' }) {
		return word
	}
	if !strings.HasSuffix(word, "ss") && !strings.HasSuffix(word, "us") {
		word = strings.TrimSuffix(word, "s")
	}
	for _, ending := range []string{"ing", "ed"} {
		root, found := strings.CutSuffix(word, ending)
		if found && len(root) >= 3 && strings.ContainsAny(root, "aeiouy") && !strings.HasSuffix(word, "eed") {
			word = root
			break
		}
	}
	switch last := len(word) - 1; {
	case last < 3:
		return word
	case word[last] == 'e', word[last] == word[last-1] && word[last] != 's': // wire and wired, stop and stopped
		return word[:last]
	case word[last] == 'y': // battery and batteries
		return word[:last] + "i"
	}
	return word
}
