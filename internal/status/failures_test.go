package status

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestRecentFailuresAreCountedAndBounded(t *testing.T) {
	now := time.Now()
	all := []Failure{{Time: now.Add(-2 * time.Hour), What: "noisy"}}
	for i := range 50 {
		all = append(all, Failure{Time: now.Add(-time.Duration(i) * time.Second), What: "noisy"},
			Failure{Time: now.Add(-time.Minute), What: fmt.Sprint(i), Message: strings.Repeat("x", 5000)})
	}
	got := recentFailures(all, now.Add(-time.Hour))
	if len(got) != maxFailures || got[0] != (Failure{now, "noisy", "", 50}) || len(got[1].Message) > maxFailureText+3 {
		t.Errorf("got %v", got)
	}
}
