package clock

import "time"

// A Reading is the time as the clock gave it, in a form that can be put right if
// the clock turns out to have been wrong.
type Reading struct {
	Time time.Time `json:"time"`
	// Doubted is set only if the clock had not settled.
	Doubted *Stamp `json:"doubted,omitempty"`
}

// Read is the present, to the millisecond.
func Read() Reading {
	reading := Reading{Time: time.Now().UTC().Truncate(time.Millisecond)}
	if !Settled() {
		reading.Doubted = new(Now())
	}
	return reading
}

// Mended is the reading by what the clock has learnt since. After a reboot there is
// nothing to count from, and it stays as it was.
func (r Reading) Mended() time.Time {
	if r.Doubted == nil {
		return r.Time
	}
	return r.mendedAt(Now())
}

func (r Reading) mendedAt(now Stamp) time.Time {
	age, known := now.Since(*r.Doubted)
	mended := now.Wall.Add(-age)
	if !known || now.Wall.IsZero() || mended.Sub(r.Time).Abs() < time.Second {
		return r.Time
	}
	return mended.Truncate(time.Second)
}
