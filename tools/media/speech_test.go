package media

import (
	"bytes"
	"encoding/binary"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/whisper"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestEspeakSpeaks(t *testing.T) {
	t.Parallel()
	espeak := testenv.Program(t, "espeak-ng", "espeak-ng")
	r := newRig(t, Options{Keep: 2})
	const text = "--version -w x.wav\nis only words"
	r.gives("text_to_speech", object{"text": text, "path": "said/a.wav", "voice": "alloy"}, object{"format": "wav", "engine": "espeak-ng", "voice": "en"})
	testenv.Run(t, r.dir, espeak, "-v", "en", "-w", "own.wav", "--", text+"\n")
	if !bytes.Equal(r.read("said/a.wav"), r.read("own.wav")) {
		t.Error("the file differs from the one that espeak-ng writes itself")
	}
	var last object
	for range 3 {
		last = r.gives("rune@text-to-speech", object{"text": "ja", "voice": "de"}, object{"voice": "de"})
	}
	if kept, _ := filepath.Glob(r.dir + "/recent/speech/*"); len(kept) != 2 || len(r.read(last["path"])) < 1000 {
		t.Errorf("kept %v", kept)
	}
	r.needs("text_to_speech", object{"text": "a"}, "[write]")
	r.refuses("text_to_speech", object{"text": " \n"}, tools.InvalidArgs, "blank")
	r.refuses("text_to_speech", object{"text": "a", "path": "a.mp3"}, tools.InvalidArgs, ".wav")
	r.refuses("text_to_speech", object{"text": "a", "path": "../a.wav"}, tools.Denied, "workspace")
	r.refuses("text_to_speech", object{"text": "a", "voice": "../en"}, tools.InvalidArgs, "voice")
	r.refuses("text_to_speech", object{"text": "a", "voice": "qqq"}, tools.Failed, "--voices")
}

func TestSweepOfWhisperGettingPlainSamplesInTheSandbox(t *testing.T) {
	t.Parallel()
	// It reports the size of its input, and whether it could write the workspace.
	program := testenv.Write(t, t.TempDir(), "whisper-cli", "#!/bin/sh\n"+`cat "$2" >/dev/null || exit 9
size=$(wc -c); touch made 2>/dev/null && size=unconfined
echo '{"result": {"language": "'$4'"}, "transcription": [{"text": " '$((size/3200))' [BLANK_AUDIO]"}, {"text": " tenths"}]}'`)
	testenv.Run(t, "", "chmod", "+x", program)
	models := t.TempDir()
	options := Options{Whisper: Program{program, testenv.Write(t, models, "model.bin", "")}}
	r := newRig(t, options)
	recordings := []string{"a.mp3", "a.m4a"}
	if testenv.Thorough() {
		recordings = append(recordings, "a.wav", "a.flac", "a.ogg", "a.mov", "a.webm", "a.mka", "a.avi")
	}
	r.ffmpeg("-f lavfi -i anoisesrc=d=8.01 -f lavfi -i color=s=16x16:d=0.1 -map 0 " + strings.Join(recordings, " -map 0 ") + " -map 1 mute.mp4")
	for _, name := range recordings {
		r.gives("speech_to_text", object{"path": name, "language": "en-GB"}, object{"text": "80 tenths", "language": "en"})
	}
	r.write("list.mp3", "#EXTM3U\n#EXTINF:1,\na.mp3\n")
	r.write("long.wav", string(wavHeader(1, 2000))+strings.Repeat(".", 2000))
	r.refuses("speech_to_text", object{"path": "list.mp3"}, tools.InvalidArgs, "not a recording")
	r.refuses("speech_to_text", object{"path": "mute.mp4"}, tools.InvalidArgs, "no sound")
	r.refuses("speech_to_text", object{"path": "long.wav"}, tools.TooLarge, "15 minutes")

	options.Hide = []string{models}
	r = newRig(t, options)
	r.write("a.wav", string(wavHeader(8000, 2))+"..")
	r.refuses("speech_to_text", object{"path": "a.wav"}, tools.Unavailable, "the sandbox hides")
}

func TestAProgramsErrorIsNotLostInItsUsage(t *testing.T) {
	t.Parallel()
	program := testenv.Write(t, t.TempDir(), "piper", "#!/bin/sh\nexec >&2; echo noise; echo error: no such voice; seq 9000")
	testenv.Run(t, "", "chmod", "+x", program)
	voices := t.TempDir()
	testenv.Write(t, voices, "v.onnx.json", `{"audio": {"sample_rate": 1000}}`)
	r := newRig(t, Options{Piper: Program{program, testenv.Write(t, voices, "v.onnx", "")}})
	r.refuses("text_to_speech", object{"text": "a"}, tools.Failed, "(exit code 0): error: no such voice ")
}

func TestPiperRunsFromAVirtualEnvironment(t *testing.T) {
	t.Parallel()
	python, environment, voices := t.TempDir(), t.TempDir(), t.TempDir()
	testenv.Write(t, python, "lib/python3.11/os.py", "")
	testenv.Write(t, environment, "pyvenv.cfg", "home = "+python+"/bin\n")
	testenv.Write(t, voices, "v.onnx.json", `{"audio": {"sample_rate": 1000}}`)
	program := testenv.Write(t, environment, "bin/piper", "#!/bin/sh\nexec cat "+python+`/lib/*/os.py "$2" -`)
	testenv.Run(t, "", "chmod", "+x", program)
	r := newRig(t, Options{Piper: Program{program, testenv.Write(t, voices, "v.onnx", "")}})
	r.gives("text_to_speech", object{"text": "a\x01[[b", "path": "a.wav"}, object{"engine": "piper", "voice": "v", "duration_seconds": 0.004})
	if got := string(r.read("a.wav")[44:]); got != "a [ [ b\n" {
		t.Errorf("piper was given %q", got)
	}
}

func FuzzSealWAV(f *testing.F) {
	f.Add(append(wavHeader(8000, -1), 1, 2))
	f.Fuzz(func(t *testing.T, wav []byte) {
		if sealWAV(wav); len(wav) >= 44 && string(wav[12:20]) == "fmt \x10\x00\x00\x00" && string(wav[36:40]) == "data" &&
			binary.LittleEndian.Uint32(wav[40:]) > uint32(len(wav)-44) {
			t.Errorf("%q claims more than it has", wav)
		}
	})
}

const sentence = "The pump in the garden is running and the water is cold."

func (r rig) hears(args, want object) {
	r.Helper()
	if heard := r.gives("speech_to_text", args, want)["text"].(string); !strings.Contains(heard, "in the garden is running") {
		r.Errorf("heard %q", heard)
	}
}

func lookPath(t *testing.T, program string) string {
	path, err := exec.LookPath(program)
	testenv.Must(t, err)
	return path
}

func TestRealModelHearsEspeak(t *testing.T) {
	model := whisper.Model(t, whisper.Tiny)
	r := newRig(t, Options{Whisper: Program{lookPath(t, "whisper-cli"), model}})
	r.gives("text_to_speech", object{"text": sentence, "path": "a.wav"}, object{"engine": "espeak-ng"})
	r.ffmpeg("-i a.wav a.m4a")
	r.hears(object{"path": "a.m4a", "language": "en"}, object{"engine": "whisper.cpp", "language": "en"})
}

func TestRealModelServerHearsPiper(t *testing.T) {
	voice := whisper.Model(t, whisper.PiperVoice)
	r := newRig(t, Options{Piper: Program{lookPath(t, "piper"), voice}, Transcription: Endpoint{BaseURL: whisper.Start(t), Model: "tiny"}})
	r.gives("text_to_speech", object{"text": sentence, "path": "a.wav"}, object{"engine": "piper", "sample_rate": 22050})
	r.hears(object{"path": "a.wav", "language": "en"}, object{"engine": "tiny"})
	r.ffmpeg("-i a.wav a.m4a")
	r.refuses("speech_to_text", object{"path": "a.m4a"}, tools.Failed, "failed to read")
}
