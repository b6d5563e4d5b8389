package broker

import "github.com/mochi-mqtt/server/v2/packets"

// ShedSamples frees the 360 KB of sample packets that mochi-mqtt makes in every
// process, for its own tests alone.
func ShedSamples() { packets.TPacketData = nil }
