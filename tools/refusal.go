package tools

import (
	"fmt"
	"slices"
	"strings"
)

// refusal names the strictest obstacle, and every change to the config that
// the call needs: nobody should have to restart once for each.
func (r ruling) refusal(tool string) *Error {
	if i := slices.IndexFunc(r, func(o obstacle) bool { return o.revoked }); i >= 0 {
		return Errorf(Denied, "%s was asked for by %s, which is no longer trusted", tool, r[i].who).
			WithHint("ask again with a key that is; or, if it was removed by mistake, put [%s] back in config.toml as it was", r[i].table)
	}
	strictest := r.verdict()
	worst := r[slices.IndexFunc(r, func(o obstacle) bool { return o.verdict == strictest })]
	err := Errorf(Denied, "%s needs %q, which is not allowed for %s", tool, worst.right, worst.who)
	if strictest == ask {
		err = Errorf(Denied, "%s needs %q, for which %s must ask, and there is nobody to ask", tool, worst.right, worst.who)
	}
	var changes []string
	for _, o := range append(ruling{worst}, r...) {
		changes = union(changes, fmt.Sprintf("under [%s] in config.toml, %s", o.table, r.remedy(o.table, tool)))
	}
	return err.WithHint("%s", strings.Join(changes, "; "))
}

// remedy words the edit that clears one table's obstacles.
func (r ruling) remedy(table, tool string) string {
	var denied, asked, allowed, missing, steps []string
	for _, o := range r {
		if o.table != table {
			continue
		}
		denied = union(denied, covering(o.rules.Deny, tool, o.right)...)
		asked = union(asked, covering(o.rules.Ask, tool, o.right)...)
		allowed = o.rules.Allow
		if o.byDefault != allow && len(covering(allowed, tool, o.right)) == 0 {
			missing = union(missing, o.right)
		}
	}
	if denied != nil {
		steps = append(steps, "take "+quoteAll(denied)+" out of deny")
	}
	if asked != nil {
		steps = append(steps, "take "+quoteAll(asked)+" out of ask")
	}
	if missing != nil {
		steps = append(steps, "set allow = ["+quoteAll(slices.Concat(allowed, missing))+"]")
	}
	// These two classes open far more than any one tool needs.
	if slices.Contains(missing, string(Actuate)) || slices.Contains(missing, string(Exec)) {
		return fmt.Sprintf("%s (or, for this tool alone, %q in place of a class)", strings.Join(steps, " and "), tool)
	}
	return strings.Join(steps, " and ")
}

func union(list []string, more ...string) []string {
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

func quoteAll(entries []string) string { return `"` + strings.Join(entries, `", "`) + `"` }
