package knowledge

import (
	"fmt"
	"slices"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
)

const (
	lowConfidence = 50
	staleAfter    = 7 * 24 * time.Hour
)

type askArgs struct {
	Type   string `json:"query_type" alias:"type" enum:"active_goals,recent_decisions,pulse,search"`
	Term   string `json:"search_term,omitempty" alias:"query" max:"200"`
	Limit  int    `json:"limit,omitempty" default:"10" min:"1" max:"100"`
	Offset int    `json:"offset,omitempty" min:"0" max:"1000000"`
}

type answer struct {
	*pulse
	Count int       `json:"count"`
	Total int       `json:"total"`
	Nodes []finding `json:"nodes"`
	// NextOffset is set when there is more.
	NextOffset int `json:"next_offset,omitempty"`
}

type finding struct {
	nodeView
	Concerns []string `json:"concerns,omitempty"`
}

// pulse counts over the whole log.
type pulse struct {
	Summary         string `json:"summary"`
	ActiveGoals     int    `json:"active_goals"`
	RecentDecisions int    `json:"recent_decisions"`
	CoverageGaps    int    `json:"coverage_gaps"`
	LowConfidence   int    `json:"low_confidence"`
	Stale           int    `json:"stale"`
}

func (n *node) activeGoal() bool { return n.Type == "goal" && n.status() == "active" }
func (n *node) decides() bool    { return n.Type == "decision" || n.Type == "option" }

// older is false of a time from a clock that had not been set.
func older(then time.Time, age time.Duration) bool {
	return clock.IsSet(then) && time.Since(then) > age
}

// concerns says why an entry wants attention. What happened or was seen does not go stale.
func (n *node) concerns() (list []string) {
	if n.status() != "active" {
		return nil
	}
	if n.Type == "goal" && !n.actedOn {
		list = append(list, "coverage_gap")
	}
	if n.Confidence != nil && *n.Confidence < lowConfidence {
		list = append(list, "low_confidence")
	}
	if (n.Type == "goal" || n.Type == "revisit" || n.decides() && !n.actedOn) && older(n.touched, staleAfter) {
		list = append(list, "stale")
	}
	return list
}

func takePulse(log []*node) *pulse {
	p, concerns := &pulse{}, map[string]int{}
	for _, n := range log {
		if n.activeGoal() {
			p.ActiveGoals++
		}
		if n.decides() && !older(n.createdAt(), staleAfter) {
			p.RecentDecisions++
		}
		for _, concern := range n.concerns() {
			concerns[concern]++
		}
	}
	p.CoverageGaps, p.LowConfidence, p.Stale = concerns["coverage_gap"], concerns["low_confidence"], concerns["stale"]
	p.Summary = fmt.Sprintf("Active goals: %d, of which %d with no action yet. Decisions in the last week: %d. Low confidence: %d. Stale: %d.",
		p.ActiveGoals, p.CoverageGaps, p.RecentDecisions, p.LowConfidence, p.Stale)
	return p
}

func ask(tx *bolt.Tx, args askArgs) (answer, error) {
	log, err := loadLog(tx)
	if err != nil {
		return answer{}, err
	}
	result, term := answer{Nodes: []finding{}}, fold(plaintext.OneLine(args.Term))
	wanted := func(*node) bool { return true }
	switch args.Type {
	case "active_goals":
		wanted = (*node).activeGoal
	case "recent_decisions":
		wanted = (*node).decides
	case "pulse":
		result.pulse, wanted = takePulse(log), func(n *node) bool { return n.concerns() != nil }
	}
	log = slices.DeleteFunc(log, func(n *node) bool {
		byID := strings.EqualFold(n.ID, term) || strings.EqualFold(n.Parent, term)
		return !wanted(n) || !byID && !mentions(term, n.Title, plaintext.OneLine(n.Description))
	})
	result.Total = len(log)
	size := 0
	for _, n := range log[min(args.Offset, len(log)):] {
		if result.Count == args.Limit || size >= pageBytes {
			result.NextOffset = args.Offset + result.Count
			break
		}
		found := finding{n.view(), n.concerns()}
		result.Nodes, result.Count, size = append(result.Nodes, found), result.Count+1, size+jsonSize(found)
	}
	return result, nil
}
