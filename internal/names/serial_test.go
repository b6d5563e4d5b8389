package names

import "testing"

func TestAMiscopiedSerialNamesNothing(t *testing.T) {
	given := map[string]bool{}
	for n := range uint64(2000) {
		given[Serial("t", n)] = true
	}
	for id := range given {
		for at := 1; at < len(id)-1; at++ {
			for digit := '0'; digit <= '9'; digit++ {
				if wrong := id[:at] + string(digit) + id[at+1:]; wrong != id && given[wrong] {
					t.Fatalf("%s is one slip from %s", wrong, id)
				}
			}
		}
	}
	if id := Serial("t", 1<<53); len(given) != 2000 || len(id) > 14 || CheckID(id) != nil {
		t.Errorf("%d ids for 2000 numbers, and the longest is %s", len(given), id)
	}
}
