package main

import (
	"fmt"
	"slices"
)

// spread gives the median of values, and their range.
func spread(format string, values []float64) string {
	if len(values) == 0 {
		return ""
	}
	return fmt.Sprintf(format+" ("+format+" to "+format+")", median(values), slices.Min(values), slices.Max(values))
}

func median(values []float64) float64 {
	v, n := slices.Sorted(slices.Values(values)), len(values)
	return (v[(n-1)/2] + v[n/2]) / 2
}

// groupBy keeps the order in which keys and items first appear.
func groupBy[T any, K comparable](items []T, key func(T) K) (groups [][]T) {
	for _, item := range items {
		i := slices.IndexFunc(groups, func(g []T) bool { return key(g[0]) == key(item) })
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}
