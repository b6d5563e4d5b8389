// Package compat writes down what programs may rely on, a line for each fact, and finds
// what a later version would break. Only tests use it.
package compat

import (
	"slices"
	"strconv"
	"strings"
)

// A fact is an offer, such as "tool shell", which must stay. Or it is a demand on
// callers, "SUBJECT ! KIND VALUE", which may be eased, and may be new only if its
// subject is an offer that is new.
const demandMark = " ! "

func demand(subject, kind string, value any) string {
	return subject + demandMark + kind + " " + text(value)
}

// Breaks lists why a program written against old may fail against current.
func Breaks(old, current []string) (breaks []string) {
	had, has := map[string]bool{}, map[string]bool{}
	demanded := map[string][]string{}
	for _, fact := range current {
		has[fact] = true
	}
	for _, fact := range old {
		had[fact] = true
		if subject, what, is := strings.Cut(fact, demandMark); is {
			demanded[subject] = append(demanded[subject], what)
		} else if !has[fact] {
			breaks = append(breaks, "gone: "+fact)
		}
	}
	for _, fact := range current {
		subject, what, is := strings.Cut(fact, demandMark)
		if is && had[subject] && !slices.ContainsFunc(demanded[subject], func(before string) bool { return eases(before, what) }) {
			breaks = append(breaks, "newly demanded: "+fact)
		}
	}
	return breaks
}

// eases reports whether all that met the demand before meets it now.
func eases(before, now string) bool {
	kind, old, _ := strings.Cut(before, " ")
	current, same := strings.CutPrefix(now, kind+" ")
	if !same {
		return false
	}
	was, _ := strconv.ParseFloat(old, 64)
	is, _ := strconv.ParseFloat(current, 64)
	switch {
	case strings.HasPrefix(kind, "min"):
		return is <= was
	case strings.HasPrefix(kind, "max"):
		return is >= was
	case kind == "enum", kind == "type":
		choices := strings.Split(current, "|")
		return !slices.ContainsFunc(strings.Split(old, "|"), func(choice string) bool { return !slices.Contains(choices, choice) })
	}
	return old == current
}
