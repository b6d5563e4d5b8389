package sorting

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSortsAsPackageSlicesDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	byTens := func(a, b int) int { return a/10 - b/10 }
	for length := range 100 {
		list := random.Perm(length)
		if got := Sorted(slices.Values(list), cmp.Compare); !slices.IsSorted(got) || len(got) != length {
			t.Fatalf("%v sorted is %v", list, got)
		}
		want := slices.SortedStableFunc(slices.Values(list), byTens)
		if SortStable(list, byTens); !slices.Equal(list, want) {
			t.Fatalf("got %v, want %v", list, want)
		}
	}
}
