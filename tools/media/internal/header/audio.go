package header

import (
	"bytes"
	"slices"
)

const (
	opusRate = 48000
	// The codings of a WAV whose length follows from its size.
	wavPCM, wavFloat, wavExtensible = 1, 3, 0xfffe
)

func (f *file) wav() bool {
	var (
		bytesPerSecond, samples int64
		compressed              bool
	)
	for offset := int64(12); ; {
		chunk := f.at(offset, 20)
		length := chunk.le(4, 4)
		switch {
		case len(chunk) < 8:
			return false
		case chunk.has(0, "fmt "):
			f.Channels, f.SampleRate, bytesPerSecond = int(chunk.le(10, 2)), count(chunk.le(12, 4)), chunk.le(16, 4)
			compressed = !slices.Contains([]int64{wavPCM, wavFloat, wavExtensible}, chunk.le(8, 2))
		case chunk.has(0, "fact"):
			samples = chunk.le(8, 4)
		case chunk.has(0, "data"):
			// A writer that cannot go back leaves a huge length in place of the real one.
			left := f.size - offset - 8
			f.Truncated = length > left && length < 0x7fff0000
			// One that was cut off leaves the header of an empty file.
			if length == 0 && left > 0 && f.at(4, 4).le(0, 4) <= offset {
				f.Truncated, length = true, left
			}
			if f.Seconds = float64(min(length, left)) / float64(bytesPerSecond); compressed && samples > 0 && length <= left {
				f.Seconds = float64(samples) / float64(f.SampleRate)
			}
			return f.Channels > 0 && f.SampleRate > 0
		}
		offset += 8 + length + length&1
	}
}

// flac reads the STREAMINFO block.
func (f *file) flac(offset int64) bool {
	block := f.at(offset, 18)
	f.SampleRate, f.Channels = int(block.be(10, 3)>>4), int(block.be(12, 1)>>1&7+1)
	f.Seconds = float64(block.be(13, 5)&(1<<36-1)) / float64(f.SampleRate)
	return len(block) == 18 && f.SampleRate > 0
}

// afterID3 is where the sound starts, after any tags.
func (f *file) afterID3() (offset int64) {
	for {
		tag := f.at(offset, 10)
		if !tag.has(0, "ID3") || len(tag) < 10 || tag[3] > 4 {
			return offset
		}
		footer := tag.be(5, 1) >> 4 & 1
		offset += 10 + 10*footer + tag.be(6, 1)<<21 + tag.be(7, 1)<<14 + tag.be(8, 1)<<7 + tag.be(9, 1)
	}
}

type mp3Frame struct{ length, bitRate, sampleRate, samples, channels int64 }

func parseMP3Frame(data span) (frame mp3Frame, ok bool) {
	word := data.be(0, 4)
	version, layer, bitRate, sampleRate := word>>19&3, word>>17&3, word>>12&15, word>>10&3
	if word>>21 != 0x7ff || version == 1 || layer != 1 || bitRate == 0 || bitRate == 15 || sampleRate == 3 {
		return frame, false
	}
	frame.samples, frame.bitRate = 576, [...]int64{0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160}[bitRate]*1000
	if version == 3 { // MPEG-1
		frame.samples, frame.bitRate = 1152, [...]int64{0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320}[bitRate]*1000
	}
	frame.sampleRate = [...]int64{44100, 48000, 32000}[sampleRate] / [...]int64{4, 0, 2, 1}[version]
	frame.length = frame.samples/8*frame.bitRate/frame.sampleRate + word>>9&1
	if frame.channels = 2; word>>6&3 == 3 {
		frame.channels = 1
	}
	return frame, true
}

// mp3 wants two frames in a row, because the format has no signature.
func (f *file) mp3(offset int64) bool {
	if offset > 0 { // taggers leave padding that their length does not count
		ahead := f.at(offset, page)
		offset += int64(len(ahead) - len(bytes.TrimLeft(ahead, "\x00")))
	}
	first := f.at(offset, 64)
	frame, ok := parseMP3Frame(first)
	if _, next := parseMP3Frame(f.at(offset+frame.length, 4)); !ok || !next {
		return false
	}
	f.Kind, f.Format, f.SampleRate, f.Channels = Audio, "mp3", int(frame.sampleRate), int(frame.channels)
	f.Seconds = float64(f.size-offset) * 8 / float64(frame.bitRate)
	// Where the bit rate varies, the first frame counts the others.
	var frames int64
	if tag := max(bytes.Index(first, []byte("Xing")), bytes.Index(first, []byte("Info"))); tag > 0 && first.be(tag+4, 4)&1 == 1 {
		frames = first.be(tag+8, 4)
	} else if first.has(36, "VBRI") {
		frames = first.be(50, 4)
	}
	if frames > 0 {
		f.Seconds = float64(frames*frame.samples) / float64(frame.sampleRate)
	}
	return true
}

// ogg reads the first page of each stream, and the last page of the first sound.
func (f *file) ogg() bool {
	var serial, skipped int64
	for offset := int64(0); ; {
		head := f.at(offset, 27+255)
		body := 27 + head.be(26, 1)
		if !head.has(0, "OggS") || head.be(5, 1)&2 == 0 || int64(len(head)) < body {
			if offset == 0 || offset > f.size {
				return false
			}
			break
		}
		packet, known := f.at(offset+body, 64), f.SampleRate > 0
		switch {
		case packet.has(0, "\x80theora"):
			f.Kind, f.Width, f.Height = Video, int(packet.be(14, 3)), int(packet.be(17, 3))
		case known:
		case packet.has(0, "\x01vorbis"):
			f.Channels, f.SampleRate = int(packet.le(11, 1)), count(packet.le(12, 4))
		case packet.has(0, "OpusHead"):
			f.Channels, f.SampleRate, skipped = int(packet.le(9, 1)), opusRate, packet.le(10, 2)
		case packet.has(0, "\x7fFLAC"):
			f.flac(offset + body + 17)
		}
		if !known {
			serial = head.le(14, 4)
		}
		for _, length := range head[27:body] {
			offset += int64(length)
		}
		offset += body
	}
	for tail := f.at(max(0, f.size-2*window), 2*window); ; {
		last := bytes.LastIndex(tail, []byte("OggS\x00"))
		if last < 0 {
			return true
		}
		if samples := tail.le(last+6, 8); tail.le(last+14, 4) == serial && samples > 0 {
			f.Seconds = float64(samples-skipped) / float64(f.SampleRate)
			return true
		}
		tail = tail[:last]
	}
}
