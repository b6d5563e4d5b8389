package header

import (
	"math"
	"math/bits"
)

// maxDepth is deeper than either container puts what is read here.
const maxDepth = 8

func (f *file) mp4() bool {
	switch brand := f.at(8, 4); string(brand) {
	case "avif", "avis":
		f.Kind, f.Format = Image, "avif"
		return true
	case "heic", "heix", "mif1", "msf1":
		f.Kind, f.Format = Image, "heif"
		return true
	case "qt  ":
		f.Format = "mov"
	}
	f.boxes(0, f.size, 0, &mp4Track{})
	return f.settleKind()
}

// mp4Track is what is known of the track that is being read.
type mp4Track struct {
	handler        string
	ticksPerSecond int64
}

// boxes walks the ISO base media boxes between two offsets.
func (f *file) boxes(offset, end int64, depth int, track *mp4Track) {
	for offset+8 <= end && depth < maxDepth {
		head := f.at(offset, 16)
		length, body := head.be(0, 4), offset+8
		switch length {
		case 0:
			length = end - offset
		case 1:
			length, body = head.be(8, 8), offset+16
		}
		if len(head) < 8 || length < body-offset {
			return
		}
		if length > end-offset {
			f.Truncated, length = true, end-offset
		}
		switch string(head[4:8]) {
		case "moov", "trak", "mdia", "minf", "stbl":
			f.boxes(body, offset+length, depth+1, track)
		case "mvhd":
			if box := f.at(body, 32); box.has(0, "\x01") {
				f.Seconds = float64(box.be(24, 8)) / float64(box.be(20, 4))
			} else if box.be(16, 4) != math.MaxUint32 {
				f.Seconds = float64(box.be(16, 4)) / float64(box.be(12, 4))
			}
		case "mdhd":
			box := f.at(body, 24)
			if track.ticksPerSecond = box.be(12, 4); box.has(0, "\x01") {
				track.ticksPerSecond = box.be(20, 4)
			}
		case "hdlr":
			if depth == 3 { // QuickTime has another, deeper, for where the data is
				track.handler = string(f.at(body+8, 4))
			}
		case "stsd":
			if entry := f.at(body+8, 36); track.handler == "vide" && f.Width == 0 {
				f.sized(entry.be(32, 2), entry.be(34, 2))
			} else if track.handler == "soun" && f.Kind != Audio {
				// The entry's count of channels is 2 whatever the codec holds, so it is left out.
				if f.Kind, f.SampleRate = Audio, int(entry.be(32, 2)); f.SampleRate <= 1 { // it has no room for 96 kHz
					f.SampleRate = count(track.ticksPerSecond)
				}
			}
		case "moof": // in fragments, the header knows only the first one's length
			f.Seconds = 0
			return
		}
		offset += length
	}
}

func (f *file) matroska() bool {
	notes := matroskaNotes{tick: 1e6}
	f.elements(0, f.size, 0, &notes)
	f.Seconds = notes.ticks * notes.tick / 1e9
	if notes.opus { // it plays at this rate, whatever it was recorded at
		f.SampleRate = opusRate
	}
	return f.settleKind()
}

// matroskaNotes are values that mean something only beside others.
type matroskaNotes struct {
	ticks, tick float64 // a tick is in nanoseconds
	opus        bool
}

// elements walks the EBML elements between two offsets, as far as the first cluster of frames.
func (f *file) elements(offset, end int64, depth int, notes *matroskaNotes) {
	const (
		ebml, docType, segment, cluster = 0x1a45dfa3, 0x4282, 0x18538067, 0x1f43b675
		info, timestampScale, duration  = 0x1549a966, 0x2ad7b1, 0x4489
		tracks, track, video, audio     = 0x1654ae6b, 0xae, 0xe0, 0xe1
		width, height, rate, channels   = 0xb0, 0xba, 0xb5, 0x9f
		codec                           = 0x86
	)
	for offset < end && depth < maxDepth {
		head := f.at(offset, 24)
		idWidth := bits.LeadingZeros8(uint8(head.be(0, 1))) + 1
		lengthWidth := bits.LeadingZeros8(uint8(head.be(idWidth, 1))) + 1
		id, skip := head.be(0, idWidth), idWidth+lengthWidth
		if idWidth > 4 || lengthWidth > 8 || id == cluster {
			return
		}
		unknown := int64(1)<<(7*lengthWidth) - 1
		body, length := offset+int64(skip), head.be(idWidth, lengthWidth)&unknown
		if length > end-body {
			f.Truncated, length = f.Truncated || length != unknown, max(0, end-body)
		}
		whole := head.be(skip, int(min(length, 9)))
		fraction := math.Float64frombits(uint64(whole))
		if length == 4 {
			fraction = float64(math.Float32frombits(uint32(whole)))
		}
		switch small := count(whole); {
		case id == ebml, id == segment, id == info, id == tracks, id == track,
			id == video && f.Width == 0, id == audio && f.SampleRate == 0:
			f.elements(body, body+length, depth+1, notes)
		case id == docType && head.has(skip, "webm"):
			f.Format = "webm"
		case id == codec && f.SampleRate == 0:
			notes.opus = head.has(skip, "A_OPUS")
		case id == timestampScale:
			notes.tick = float64(whole)
		case id == duration:
			notes.ticks = fraction
		case id == width:
			f.Width = small
		case id == height:
			f.Height = small
		case id == channels:
			f.Channels = small
		case id == rate && fraction > 0 && fraction < math.MaxInt32:
			f.Kind, f.SampleRate = Audio, int(fraction)
		}
		offset = body + length
	}
}

func (f *file) avi() bool {
	// A writer that cannot go back leaves no length, or a huge one.
	length := f.at(4, 4).le(0, 4)
	f.Truncated = length+8 > f.size && length != math.MaxUint32
	var stream string
	for offset := int64(12); ; {
		chunk := f.at(offset, 48)
		switch {
		case len(chunk) < 8, chunk.has(0, "LIST") && chunk.has(8, "movi"):
			return f.settleKind()
		case chunk.has(0, "LIST"):
			offset += 12
			continue
		case chunk.has(0, "avih"):
			f.Width, f.Height = count(chunk.le(40, 4)), count(chunk.le(44, 4))
		case chunk.has(0, "strh") && len(chunk) == 48:
			if stream = string(chunk[8:12]); stream == "vids" && length != math.MaxUint32 {
				f.Seconds = float64(chunk.le(40, 4)) * float64(chunk.le(28, 4)) / float64(chunk.le(32, 4))
			}
		case chunk.has(0, "strf") && stream == "auds" && f.Kind != Audio:
			f.Kind, f.Channels, f.SampleRate = Audio, count(chunk.le(10, 2)), count(chunk.le(12, 4))
		}
		offset += 8 + chunk.le(4, 4) + chunk.le(4, 4)&1
	}
}

// settleKind calls a container video if it has a picture, and reports whether it has any track.
func (f *file) settleKind() bool {
	if f.Width > 0 {
		f.Kind = Video
	}
	return f.Width > 0 || f.Kind == Audio
}
