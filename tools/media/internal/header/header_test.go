package header

import (
	"bytes"
	"encoding/json"
	"image"
	"image/jpeg"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

func read(data []byte) (Info, error) { return Read(bytes.NewReader(data), int64(len(data))) }

func TestSweepOfFormatsAgreesWithFFprobe(t *testing.T) {
	const picture, sound, film = "-map 0 -frames:v 1 ", "-map 1 ", "-map 0 -map 1 "
	type sample struct{ name, kind, format, flags string }
	samples := []sample{
		{"a.png", Image, "png", picture}, {"a.jpg", Image, "jpeg", picture}, {"a.gif", Image, "gif", picture}, {"a.bmp", Image, "bmp", picture},
		{"lossy.webp", Image, "webp", picture}, {"lossless.webp", Image, "webp", picture + "-lossless 1"},
		{"alpha.webp", Image, "webp", picture + "-vf format=yuva420p,colorchannelmixer=aa=0.5"},
		{"a.wav", Audio, "wav", sound}, {"wide.wav", Audio, "wav", sound + "-c:a pcm_s24le -ac 2"}, {"a.flac", Audio, "flac", sound + "-ac 2"},
		{"vbr.mp3", Audio, "mp3", sound + "-q:a 5 -ar 44100 -ac 2"}, {"cbr.mp3", Audio, "mp3", sound + "-write_xing 0"},
		{"low.mp3", Audio, "mp3", sound + "-ar 8000 -id3v2_version 0"},
		{"a.ogg", Audio, "ogg", sound}, {"a.opus", Audio, "ogg", sound}, {"flac.oga", Audio, "ogg", sound}, {"a.ogv", Video, "ogg", film},
		{"a.m4a", Audio, "mp4", sound}, {"a.mp4", Video, "mp4", film}, {"a.mov", Video, "mov", film + "-movflags faststart"},
		{"fast.mp4", Video, "mp4", film + "-ar 96000"}, {"fast.mov", Video, "mov", film + "-ar 96000 -c:a pcm_s24le"},
		{"adpcm.wav", Audio, "wav", sound + "-c:a adpcm_ima_wav"}, {"a.avi", Video, "avi", film + "-c:v mjpeg -c:a pcm_s16le"},
		{"a.mka", Audio, "matroska", sound}, {"a.mkv", Video, "matroska", film}, {"a.webm", Video, "webm", film + "-c:v libvpx"},
	}
	if !testenv.Thorough() { // the first of each format
		seen := map[string]bool{}
		samples = slices.DeleteFunc(samples, func(sample sample) bool {
			again := seen[sample.format]
			seen[sample.format] = true
			return again
		})
	}
	folder := t.TempDir()
	command := "-v error -f lavfi -i testsrc=s=70x38:r=4:d=1.5 -f lavfi -i sine=r=22050:d=1.5"
	for _, sample := range samples {
		command += " " + sample.flags + " " + sample.name
	}
	testenv.Run(t, folder, testenv.Program(t, "ffmpeg", "ffmpeg"), strings.Fields(command)...)
	for _, sample := range samples {
		t.Run(sample.name, func(t *testing.T) {
			t.Parallel()
			var probed struct {
				Streams []struct {
					Width, Height, Channels int
					SampleRate              int `json:"sample_rate,string"`
				}
				Format struct {
					Duration float64 `json:",string"`
				}
			}
			report := testenv.Run(t, folder, "ffprobe", "-v", "quiet", "-of", "json", "-show_streams", "-show_format", sample.name)
			testenv.Must(t, json.Unmarshal([]byte(report), &probed))
			first, last := probed.Streams[0], probed.Streams[len(probed.Streams)-1]
			data := testenv.Read(t, filepath.Join(folder, sample.name))
			got, err := read(data)
			testenv.Must(t, err)
			want := Info{Kind: sample.kind, Format: sample.format, Width: first.Width, Height: first.Height, SampleRate: last.SampleRate, Channels: last.Channels}
			if want.Format == "mp4" || want.Format == "mov" {
				want.Channels = 0
			}
			if want.Kind != Image {
				if want.Seconds = probed.Format.Duration; math.Abs(got.Seconds-want.Seconds) < 0.02 {
					want.Seconds = got.Seconds
				}
			}
			if got != want {
				t.Errorf("got %+v, want %+v", got, want)
			}
			if cut, err := read(data[:len(data)*3/4]); err == nil && !cut.Truncated && !slices.Contains([]string{"flac", "mp3", "ogg"}, want.Format) {
				t.Errorf("three quarters of it read as %+v", cut)
			}
			random := rand.New(rand.NewPCG(1, 2))
			for range 200 {
				damaged := bytes.Clone(data[:1+random.IntN(len(data))])
				for range 4 {
					damaged[random.IntN(min(len(damaged), 400))] = byte(random.Uint32())
				}
				checkSane(t, damaged)
			}
		})
	}
}

func checkSane(t *testing.T, data []byte) {
	info, err := read(data)
	if _, unfit := json.Marshal(info); err == nil && (unfit != nil || info.Kind == "" || min(info.Width, info.Height) < 0 || info.Seconds < 0) {
		t.Fatalf("%q read as %+v", data, info)
	}
}

func TestAPhonesJPEGKeepsItsOrientation(t *testing.T) {
	var plain bytes.Buffer
	testenv.Must(t, jpeg.Encode(&plain, image.NewGray(image.Rect(0, 0, 40, 30)), nil))
	for _, tiff := range []string{
		"MM\x00*\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00\x06\x00\x00",
		"II*\x00\x08\x00\x00\x00\x01\x00\x12\x01\x03\x00\x01\x00\x00\x00\x06\x00\x00\x00",
	} {
		photo := "\xff\xd8\xff\xe1\x00\x1eExif\x00\x00" + tiff + "\xff" + plain.String()[2:] + strings.Repeat("trailer", 30000)
		if got, err := read([]byte(photo)); err != nil || got != (Info{Kind: Image, Format: "jpeg", Width: 40, Height: 30, Orientation: 6}) {
			t.Errorf("%.2s: got %+v, %v", tiff, got, err)
		}
	}
}

func TestAWAVWhoseHeaderWasNeverFinished(t *testing.T) {
	wav := func(length, rate, rest string) []byte {
		return []byte("RIFF" + length + "WAVEfmt \x10\x00\x00\x00\x01\x00\x01\x00" + rate + "\xc8\x00\x00\x00\x02\x00\x10\x00data\x00\x00\x00\x00" + rest)
	}
	const rate = "\x64\x00\x00\x00"
	want := Info{Kind: Audio, Format: "wav", SampleRate: 100, Channels: 1}
	if got, err := read(wav("\x2c\x00\x00\x00", rate, "LIST\x00\x00\x00\x00")); err != nil || got != want {
		t.Errorf("an empty one with tags: got %+v, %v", got, err)
	}
	want.Seconds, want.Truncated = 2, true
	if got, err := read(wav("\x24\x00\x00\x00", rate, strings.Repeat(".", 400))); err != nil || got != want {
		t.Errorf("got %+v, %v", got, err)
	}
	if got, err := read(wav("\x24\x00\x00\x00", "\xff\xff\xff\xff", "")); err == nil {
		t.Errorf("a rate beyond 31 bits: got %+v", got)
	}
}

func TestTextAndDrawings(t *testing.T) {
	svg := func(width, height int) Info { return Info{Kind: Image, Format: "svg", Width: width, Height: height} }
	for text, want := range map[string]Info{
		`<svg width="20" height="10px"/>`: svg(20, 10),
		"\ufeff\r\n<?xml version='1.0' encoding='ISO-8859-1'?><!-- x --><!DOCTYPE svg><svg width='1in' height='25.4mm'>": svg(96, 96),
		`<svg width="100%" viewBox="0,0, 30 40">`: svg(30, 40),
		`<svg width="60" viewBox="0 0 30 40">`:    svg(60, 80),
		`<svg width="NaN" height="-4">`:           svg(0, 0),
		`<html><svg width="1" height="1">`:        {Kind: Text},
		"use <svg> for that":                      {Kind: Text},
		"BMP280 is the sensor in the shed":        {Kind: Text},
		"ID3 tags name a song":                    {Kind: Text},
		"\xff\xfeh\x00i\x00":                      {Kind: Text},
		"\x7fELF\x01\x00":                         {Kind: Unknown},
		"":                                        {Kind: Unknown},
	} {
		if got, err := read([]byte(text)); err != nil || got != want {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
}

// endless is a file of one start and then zeros, which counts what is read of it.
type endless struct {
	start string
	read  int
}

func (e *endless) ReadAt(data []byte, offset int64) (int, error) {
	e.read += max(len(data), page)
	copy(data, e.start[min(offset, int64(len(e.start))):])
	return len(data), nil
}

func TestAHugeFileIsNotReadThrough(t *testing.T) {
	for _, start := range []string{"\x89PNG\r\n\x1a\n", "RIFF....WAVE", "RIFF\xff\xff\xff\xffAVI ", "\xff\xd8\xff\xc0\x00\x08\x08\x00\x01\x00\x01", "\x00\x00\x00\x08ftyp", "plain"} {
		file := &endless{start: start}
		if info, _ := Read(file, 1<<50); file.read > budget+2*window || info.Truncated {
			t.Errorf("%q: read %d bytes to find %+v", start, file.read, info)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		"\x89PNG\r\n\x1a\n\x00\x00\x00\x0dIHDR", "\xff\xd8\xff\xe1\x00\x20Exif\x00\x00MM", "GIF89a", "RIFF....WEBPVP8X", "RIFF....WAVEfmt ", "RIFF....AVI LIST....hdrlavih", "OggS\x00\x02",
		"\x00\x00\x00\x08ftyp\x00\x00\x00\x00moov", "\x1a\x45\xdf\xa3\x80\x18\x53\x80\x67\xff", "ID3\x03\x00\x00\x00\x00\x00\x00fLaC", "\xff\xfb\x90\x00", "<svg width='1'>",
	} {
		f.Add([]byte(seed + strings.Repeat("\x01", 40)))
	}
	f.Fuzz(checkSane)
}
