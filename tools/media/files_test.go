package media

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestFilesAreKnownByContent(t *testing.T) {
	r := newRig(t, Options{})
	r.write("photo.JPG", smallPNG())
	r.write("notes.png", "hello")
	r.write("cut.png", smallPNG()[:18])
	for _, name := range []string{"image_analyze", "image_info", "rune@image-analyze", "rune__media-describe"} {
		r.gives(name, object{"path": "photo.JPG"}, object{"format": "png", "width": 3, "height": 2, "bytes": len(smallPNG())})
	}
	r.gives("media_describe", object{"path": "notes.png"}, object{"kind": "text", "ext": "png", "bytes": 5})
	r.refuses("image_analyze", object{"path": "notes.png"}, tools.InvalidArgs, "is not an image: it is text")
	r.refuses("image_analyze", object{"path": "cut.png"}, tools.Failed, "png header is damaged")
	r.refuses("media_describe", object{"path": "photo.JPG", "prompt": "What is it?"}, tools.Unavailable, "[media.vision]")

	testenv.Must(t, os.Symlink(testenv.Write(t, t.TempDir(), "a.png", smallPNG()), filepath.Join(r.dir, "link")))
	for _, tool := range []string{"image_analyze", "media_describe", "speech_to_text"} {
		r.refuses(tool, object{"path": "link"}, tools.Denied, "workspace")
	}
}

func TestADataURIIsWholeOrAbsent(t *testing.T) {
	r := newRig(t, Options{})
	largest := smallPNG() + strings.Repeat("x", maxInline-len(smallPNG()))
	r.write("fits", largest)
	r.write("over", largest+"x")
	r.gives("image_info", object{"path": "fits", "include_base64": true}, object{"data_uri": "data:image/png;base64," + base64.StdEncoding.EncodeToString([]byte(largest))})
	r.gives("image_info", object{"path": "over", "include_base64": true}, object{"data_uri": nil, "width": 3})
}

func TestTranscriptsAsPeopleSaveThem(t *testing.T) {
	r := newRig(t, Options{})
	for name, content := range map[string]string{
		"a.txt":     "café\n",
		"b.MD":      "\xff\xfec\x00a\x00f\x00\xe9\x00",
		"c.SRT":     "\ufeff1\r\n00:00:01,000 --> 00:00:02,000\r\ncafé\r\n\r\n",
		"latin.srt": "1\n00:00:01,000 --> 00:00:02,000\ncaf\xe9",
		"d.vtt":     "WEBVTT\r\r00:01.000 --> 00:02.000\rcafé\r",
		"plain.srt": "café",
	} {
		r.write(name, content)
		r.gives("media_transcribe", object{"path": name}, object{"text": "café", "transcript": "café"})
	}
	r.write("empty.srt", "")
	r.gives("speech_to_text", object{"path": "empty.srt"}, object{"text": "", "note": "the file holds no words"})
	r.write("binary.txt", smallPNG())
	r.write("huge.txt", strings.Repeat("a", maxTranscript+1))
	r.write("a.wav", string(wavHeader(8000, 2))+"..")
	r.refuses("speech_to_text", object{"path": "binary.txt"}, tools.InvalidArgs, "not text")
	r.refuses("speech_to_text", object{"path": "huge.txt"}, tools.TooLarge, "huge.txt")
	r.refuses("speech_to_text", object{"path": "a.wav"}, tools.Unavailable, "whisper_model")
	r.refuses("speech_to_text", object{"path": "a.wav", "language": "--help"}, tools.InvalidArgs, "language")
}
