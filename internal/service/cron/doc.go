// Package cron makes tool calls on a schedule, and delivers their replies.
//
// A job gains no rights by being stored: each run passes the gate as the
// principal that made the job. The host is taken to have a clock that is wrong
// at boot and later steps, and a disk that wears out.
//
// A run is in its job's record from when it comes due: as Waiting while it has
// had no effect, which the next process takes up, and from then as Unfinished,
// which the next process only reports.
package cron
