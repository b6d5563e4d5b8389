# In this folder, on any computer with Go:
#   GOOS=wasip1 GOARCH=wasm go build -o wasi-modbus.wasm wasi-modbus/main.go
name: modbus_decode
version: 0.1.0
description: Check the CRC of a Modbus RTU answer, and give its registers, coils or exception.
runtime: wasm
module: tools/wasi-modbus.wasm
timeout_ms: 10000
capabilities: []
input_schema:
  properties:
    frame: {type: string, maxLength: 1024, description: "the answer in hex, such as 01 03 02 00 29 79 9A"}
    type: {type: string, enum: [uint16, int16, uint32, int32, float32], description: what the registers hold}
    swap_words: {type: boolean, description: a 32-bit value has its low register first}
  required: [frame]
  additionalProperties: false
