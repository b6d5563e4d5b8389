// Package packaging holds the files behind `make dist`, and their tests. Those
// that need the built files run under `make disttest`.
package packaging
