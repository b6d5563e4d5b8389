package names

import "strconv"

// Serial is a short id for the nth record of a kind, such as "t12p". Its last letter
// follows from the number, so a miscopied digit names no record rather than the
// wrong one, and ids that people choose, such as "t1", stay free.
func Serial(prefix string, n uint64) string {
	const letters = "abcdefghjkmnpqrstuvwxyz" // a prime number of them
	digits := strconv.FormatUint(n, 10)
	if n >= 1e6 { // numbers leap after a restore
		digits = "-" + strconv.FormatUint(n, 36)
	}
	return prefix + digits + string(letters[n%uint64(len(letters))])
}
