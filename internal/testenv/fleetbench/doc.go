// Package fleetbench rolls an image out to real daemons with simulated boards,
// through real brokers, and measures what a device costs. `make bench-fleet` runs it.
package fleetbench
