// Package clock says how far the wall clock can be believed. A Pi has none of
// its own: it boots in 1970, or at the time of its last shutdown, until NTP answers.
package clock

import "time"

const (
	// floor is 2025-01-01 in Unix time.
	floor = 1735689600
	// syncPatience is how long after boot NTP may take. A host with no network
	// must get on with the time that it has.
	syncPatience = 3 * time.Minute
)

// IsSet reports whether a reading can be a true time at all.
func IsSet(reading time.Time) bool { return reading.Unix() >= floor }

// Settled reports whether the clock is set, and is not about to be stepped by
// the first answer from NTP.
func Settled() bool { return IsSet(time.Now()) && !awaitingSync() }
