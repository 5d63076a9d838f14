// Package version says which build this is.
package version

// Release is the chart's appVersion.
const Release = "0.1.0"

// String is the version as users see it.
func String() string { return Release }
