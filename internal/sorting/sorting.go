// Package sorting sorts as package slices does, but with one copy of the algorithm.
// slices.SortFunc adds about 25 KB to the binary for each type that it sorts.
package sorting

import (
	"iter"
	"slices"
	"sort"
)

// Sort is [slices.SortFunc].
func Sort[T any](list []T, compare func(a, b T) int) {
	sort.Slice(list, func(i, j int) bool { return compare(list[i], list[j]) < 0 })
}

// SortStable is [slices.SortStableFunc].
func SortStable[T any](list []T, compare func(a, b T) int) {
	sort.SliceStable(list, func(i, j int) bool { return compare(list[i], list[j]) < 0 })
}

// Sorted is [slices.SortedFunc].
func Sorted[T any](values iter.Seq[T], compare func(a, b T) int) []T {
	list := slices.Collect(values)
	Sort(list, compare)
	return list
}
