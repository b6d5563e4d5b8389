package a2a

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"path"
	"strings"
	"unicode"

	"github.com/edgeclaw/edgeclaw/internal/workspace"
	"github.com/edgeclaw/edgeclaw/tools"
)

// The states that are treated apart.
const (
	completed = "completed"
	canceled  = "canceled"
)

const maxSavedFiles = 100

// result is an agent's answer, in one form whatever the version.
type result struct {
	State    string          `json:"state"`
	Text     string          `json:"text,omitempty"`
	Data     json.RawMessage `json:"data,omitempty"`
	Files    []file          `json:"files,omitempty"`
	Task     string          `json:"task_id,omitempty"`
	Session  string          `json:"session_id,omitempty"`
	Message  string          `json:"message_id,omitempty"`
	Protocol string          `json:"protocol"`

	// note is the agent's word on the task's state.
	note string
}

// file is a link, which is never followed, or bytes that came with the answer.
type file struct {
	Name  string `json:"name,omitempty"`
	Type  string `json:"media_type,omitempty"`
	URL   string `json:"url,omitempty"`
	Bytes int    `json:"bytes,omitempty"`
	Path  string `json:"path,omitempty"`
	Fault string `json:"fault,omitempty"`

	content []byte
}

func (r *result) running() bool {
	return r.State == "submitted" || r.State == "working" || r.State == "unknown"
}

func (r *result) failed() bool {
	return r.State == "failed" || r.State == "rejected" || r.State == canceled
}

func newFile(name, mediaType, link, encoded string) file {
	content, err := decodeBase64(encoded)
	if err != nil {
		return file{Name: name, Type: mediaType, URL: link, Fault: "its bytes are not valid base64"}
	}
	return file{Name: name, Type: mediaType, URL: link, Bytes: len(content), content: content}
}

// unwrap undoes the second base64 that the official SDK's 0.3 puts on a file in HTTP+JSON.
func (f *file) unwrap() {
	if inner, err := base64.StdEncoding.Strict().DecodeString(string(f.content)); err == nil && base64.StdEncoding.EncodedLen(len(inner)) == len(f.content) {
		f.content, f.Bytes = inner, len(inner)
	}
}

// decodeBase64 takes both alphabets, with or without padding, as protobuf's JSON does.
func decodeBase64(text string) ([]byte, error) {
	return base64.RawStdEncoding.DecodeString(strings.NewReplacer("-", "+", "_", "/", "=", "").Replace(text))
}

// checkFolder comes before the message, since an answer that is no task cannot be asked for again.
func checkFolder(ctx context.Context, files *workspace.Workspace, folder string) error {
	if folder == "" {
		return nil
	}
	return files.Change(ctx, func(batch *workspace.Batch) error {
		_, err := freeName(batch, folder, safeName(""))
		return err
	})
}

// saveFiles writes the files that came with the answer, and replaces none.
// A failure carries the answer, since the agent has done its work.
func (r *result) saveFiles(ctx context.Context, files *workspace.Workspace, folder string) error {
	if folder == "" {
		return nil
	}
	paths := map[int]string{}
	err := files.Change(ctx, func(batch *workspace.Batch) error {
		for i, f := range r.Files {
			if len(f.content) == 0 {
				continue
			}
			if len(paths) == maxSavedFiles {
				return tools.Errorf(tools.TooLarge, "there are more than %d", maxSavedFiles)
			}
			name, err := freeName(batch, folder, safeName(f.Name))
			if err == nil {
				paths[i], err = name, batch.Create(name, f.content, "")
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return tools.Errorf(tools.AsError(err).Code, "the agent answered, but its files were not saved: %v", err).
			WithHint("call again with its task_id, another save_to and no message").WithDetails(r)
	}
	for i, name := range paths {
		r.Files[i].Path = name
	}
	return nil
}

func freeName(batch *workspace.Batch, folder, name string) (string, error) {
	ending := path.Ext(name)
	candidate := path.Join(folder, name)
	for number := 2; ; number++ {
		if taken, err := batch.Exists(candidate); err != nil || !taken {
			return candidate, err
		}
		candidate = path.Join(folder, fmt.Sprintf("%s-%d%s", strings.TrimSuffix(name, ending), number, ending))
	}
}

// safeName is one short name that is not hidden, whatever the agent called the file.
func safeName(name string) string {
	letters := []rune(strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '.' || r == '-' {
			return r
		}
		return '_'
	}, name[strings.LastIndexAny(name, `/\`)+1:]))
	return cmp.Or(strings.TrimLeft(string(letters[max(len(letters)-50, 0):]), ".-"), "file")
}
