package media

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/sandbox"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/media/internal/header"
)

type speakArguments struct {
	Text  string `json:"text" min:"1" max:"4096"`
	Path  string `json:"path,omitempty" jsonschema:"a .wav file to write"`
	Voice string `json:"voice,omitempty" max:"64"`
}

type speech struct {
	described
	Engine string `json:"engine"`
	Voice  string `json:"voice"`
}

func (f *family) speakTool() *tools.Tool {
	return tools.New(tools.Spec[speakArguments]{
		Name:        "text_to_speech",
		Description: "Speak a text into a WAV file.",
		Risk:        []tools.Class{tools.Write, tools.Net},
		Needs:       f.speakNeeds,
		Aliases:     []tools.Alias{{Name: "rune@text-to-speech"}},
		Timeout:     slow,
		Available:   f.canSpeak,
	}, f.speak)
}

func (f *family) speakNeeds(args speakArguments) (tools.Needs, error) {
	switch err := checkEnding(args.Path, "wav"); {
	case err != nil:
		return tools.Needs{}, err
	case onlyWords(args.Text) == "":
		return tools.Needs{}, tools.Errorf(tools.InvalidArgs, "the text is blank").WithHint("give the words to speak")
	case f.Speech.BaseURL != "":
		return needs(tools.Write, tools.Net), nil
	case strings.HasPrefix(args.Voice, "-") || strings.Trim(strings.ToLower(args.Voice), "abcdefghijklmnopqrstuvwxyz0123456789-_+") != "":
		// espeak-ng would take it as a path.
		return tools.Needs{}, tools.Errorf(tools.InvalidArgs, "%s is not a voice's name", names.Quote(args.Voice)).WithHint(`give one such as "en-us" or "de"`)
	}
	return needs(tools.Write), nil
}

func (f *family) canSpeak() (err error) {
	switch {
	case f.Speech.BaseURL != "":
		err = f.Speech.available()
	case f.Piper.Model != "":
		_, err = f.findPiper()
	case sandbox.Find("espeak-ng") == "":
		err = tools.Errorf(tools.Unavailable, "no program that speaks is installed").
			WithHint("sudo apt install espeak-ng, or set piper_model under [media] or an endpoint under [media.speech] in config.toml")
	}
	return err
}

func (f *family) findPiper() (engine, error) { return f.find(f.Piper, "piper", "piper", "", ".json") }

func (f *family) speak(ctx context.Context, args speakArguments) (result speech, err error) {
	if err := f.checkPlace(args.Path); err != nil {
		return result, err
	}
	piperVoice := strings.TrimSuffix(filepath.Base(f.Piper.Model), ".onnx")
	hosted := slices.Contains(strings.Fields("alloy ash ballad cedar coral echo fable marin nova onyx sage shimmer verse"), strings.ToLower(args.Voice))
	if hosted && f.Speech.BaseURL == "" { // a prompt that was written for OpenAI still speaks
		args.Voice = ""
	}
	var sound []byte
	switch {
	case f.Speech.BaseURL != "":
		result.Engine, result.Voice = f.Speech.Model, cmp.Or(args.Voice, f.Voice, "alloy")
		sound, err = f.server("speech", f.Speech).postJSON(ctx, "audio/speech",
			object{"model": f.Speech.Model, "input": args.Text, "voice": result.Voice, "response_format": "wav"})
	case f.Piper.Model != "" && (args.Voice == "" || args.Voice == piperVoice):
		result.Engine, result.Voice = "piper", piperVoice
		sound, err = f.piper(ctx, args.Text)
	case sandbox.Find("espeak-ng") == "":
		err = tools.Errorf(tools.InvalidArgs, "piper's voice is %s, not %s", piperVoice, args.Voice).WithHint(`leave "voice" out, or install espeak-ng for others`)
	default:
		result.Engine, result.Voice = "espeak-ng", cmp.Or(args.Voice, f.Voice, "en")
		sound, err = f.confined(ctx, "espeak-ng", "`espeak-ng --voices` lists the voices",
			sandbox.Command{Args: []string{"espeak-ng", "-b", "1", "-v", result.Voice, "--stdin", "--stdout"}, Stdin: onlyWords(args.Text) + "\n"})
	}
	if err != nil {
		return result, err
	}
	sealWAV(sound)
	info, err := header.Read(bytes.NewReader(sound), int64(len(sound)))
	if err != nil || info.Format != "wav" || info.Seconds == 0 {
		return result, tools.Errorf(tools.Failed, "%s gave no sound as WAV", result.Engine).WithHint("check the text, and the settings under [media] in config.toml")
	}
	result.described, err = f.save(args.Path, "speech", sound, info)
	return result, err
}

// onlyWords takes out what the programs would obey: control characters, and the [[ that starts phonemes.
func onlyWords(text string) string {
	return strings.TrimSpace(strings.ReplaceAll(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' || r == '\ufeff' {
			return ' '
		}
		return r
	}, text), "[", "[ "))
}

func (f *family) piper(ctx context.Context, text string) ([]byte, error) {
	const hint = "piper_model under [media] must be a voice's .onnx file, with its .onnx.json beside it"
	piper, err := f.findPiper()
	if err != nil {
		return nil, err
	}
	var voice struct {
		Audio struct {
			SampleRate uint32 `json:"sample_rate"`
		}
	}
	if settings, err := os.ReadFile(piper.files[1]); err != nil || json.Unmarshal(settings, &voice) != nil || voice.Audio.SampleRate == 0 {
		return nil, tools.Errorf(tools.Failed, "cannot read the sample rate from %s.json", f.Piper.Model).WithHint(hint)
	}
	if err := f.modelTurn.Take(ctx); err != nil {
		return nil, err
	}
	defer f.modelTurn.Give()
	samples, err := f.confined(ctx, "piper", hint, sandbox.Command{
		Args: []string{piper.path, "--model", piper.files[0], "--config", piper.files[1], "--output_raw"}, Stdin: onlyWords(text) + "\n",
	}, piper.show()...)
	return append(wavHeader(voice.Audio.SampleRate, len(samples)), samples...), err
}

// wavHeader goes before length bytes of 16-bit samples on one channel.
func wavHeader(sampleRate uint32, length int) []byte {
	wav := []byte("RIFF....WAVEfmt \x10\x00\x00\x00\x01\x00\x01\x00........\x02\x00\x10\x00data....")
	binary.LittleEndian.PutUint32(wav[4:], uint32(length+36))
	binary.LittleEndian.PutUint32(wav[24:], sampleRate)
	binary.LittleEndian.PutUint32(wav[28:], 2*sampleRate)
	binary.LittleEndian.PutUint32(wav[40:], uint32(length))
	return wav
}

// sealWAV fills in the lengths, which whoever streams a WAV cannot know at its start.
func sealWAV(wav []byte) {
	for offset := 12; offset+8 <= len(wav); {
		claimed, left := binary.LittleEndian.Uint32(wav[offset+4:]), uint32(len(wav)-offset-8)
		if string(wav[offset:offset+4]) == "data" {
			if claimed == 0 || claimed > left {
				binary.LittleEndian.PutUint32(wav[offset+4:], left)
			}
			binary.LittleEndian.PutUint32(wav[4:], uint32(len(wav)-8))
			return
		}
		offset += 8 + int(min(claimed, left)+claimed&1)
	}
}
