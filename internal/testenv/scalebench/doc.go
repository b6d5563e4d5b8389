// Package scalebench measures the real daemon at its usual size and at ten times that,
// and inside a 64 MB memory limit. `make bench-scale` runs it, on Linux.
package scalebench
