package mask

import "strings"

// Unfinished returns where the end of text may be the start of a secret, or len(text).
// A stream holds that part back until more has come.
func (s *Set) Unfinished(text string) (start int) {
	start = len(text)
	for _, spelling := range s.spellings {
		for i := max(len(text)-len(spelling), 0); i < start; i++ {
			if strings.HasPrefix(spelling, text[i:]) {
				start = i
			}
		}
	}
	return start
}
