name: log_stats
version: 0.1.0
description: Give the count, range, mean and last value of each numeric column of a CSV log in the workspace.
runtime: process
module: tools/log_stats.py
timeout_ms: 30000
capabilities: [filesystem]
input_schema:
  properties:
    path: {type: string, description: "the log, whose first row names its columns"}
  required: [path]
  additionalProperties: false
