// Package cron runs tool calls and prompts on a schedule, and delivers their
// replies.
//
// A job gains no rights by being stored: each run passes the gate as the
// principal that made the job. The host is taken to have a clock that is wrong
// at boot and later steps, and a disk that wears out.
package cron
