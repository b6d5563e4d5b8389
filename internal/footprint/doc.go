// Package footprint weighs the built program from outside. `make footprint` holds it to
// its budgets, and `make bench` prints the table of docs/performance.md.
package footprint
