name: gps_fix
version: 0.1.0
description: Check a GPS module's NMEA GGA sentence, and give its position in degrees.
runtime: process
module: tools/gps_fix.mjs
timeout_ms: 10000
capabilities: []
input_schema:
  properties:
    sentence: {type: string, maxLength: 200, description: a line that starts with $GPGGA or $GNGGA}
  required: [sentence]
  additionalProperties: false
