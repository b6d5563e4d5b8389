package memory

import (
	"slices"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/agent/openai"
	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/llama"
)

type entry struct{ key, text string }

// shed stores the memories of testdata/shed.txt, and returns its questions by kind.
func (r *rig) shed() map[string][]entry {
	entries := map[string][]entry{}
	for line := range strings.Lines(string(testenv.Read(r.t, "testdata/shed.txt"))) {
		if fields := strings.Split(strings.TrimSpace(line), " | "); len(fields) == 3 && line[0] != '#' {
			entries[fields[0]] = append(entries[fields[0]], entry{fields[1], fields[2]})
		}
	}
	for _, memory := range entries["m"] {
		r.remember(memory.key, memory.text)
	}
	return entries
}

type marks struct{ Asked, First, InFive, Answered int }

func (r *rig) examine(questions []entry, mode string) (m marks) {
	for _, question := range questions {
		got := r.ask(question.text)
		if got.Mode != mode {
			r.t.Fatalf("%q: %s", question.text, jsontext.Of(got))
		}
		place := slices.Index(keys(got), question.key)
		if mode == "hybrid" && place != 0 && got.Found {
			r.t.Logf("%q finds %q, and wants %s", question.text, keys(got), question.key)
		}
		for count, holds := range map[*int]bool{&m.Asked: true, &m.First: place == 0, &m.InFive: place >= 0, &m.Answered: got.Found} {
			if holds {
				*count++
			}
		}
	}
	return m
}

func TestWordsAloneFindEveryIdentifier(t *testing.T) {
	r := newRig(t, Embedding{})
	if got := r.examine(r.shed()["i"], "lexical"); got.Asked != 20 || got.First != got.Asked {
		t.Errorf("got %+v", got)
	}
}

func TestRealModelRecall(t *testing.T) {
	client, err := openai.New(openai.Options{BaseURL: llama.Start(t, llama.Embedding, "--embeddings", "--log-disable") + "/v1", Model: llama.Embedding})
	testenv.Must(t, err)
	r := newRig(t, Embedding{})
	questions, lexical, hybrid := r.shed(), map[string]marks{}, map[string]marks{}
	kinds := map[string]string{"p": "paraphrases", "i": "identifiers", "n": "unanswerable"}
	for kind := range kinds {
		lexical[kind] = r.examine(questions[kind], "lexical")
	}
	r.Configure(Embedding{Embedder: client, Model: llama.Embedding, Patience: testenv.Patience})
	if done := result[progress](r, user, "memory_reindex", nil); done.Embedded != len(questions["m"]) {
		t.Fatalf("reindex gave %+v", done)
	}
	for kind, name := range kinds {
		hybrid[kind] = r.examine(questions[kind], "hybrid")
		t.Logf("%s: lexical %+v, hybrid %+v", name, lexical[kind], hybrid[kind])
	}
	if hybrid["p"].First <= lexical["p"].First || hybrid["p"].InFive <= lexical["p"].InFive {
		t.Error("hybrid recall is no better on paraphrases")
	}
	if hybrid["i"].First < lexical["i"].First {
		t.Error("hybrid recall is worse on identifiers")
	}
	if hybrid["n"].Answered > hybrid["n"].Asked/3 {
		t.Error("hybrid recall answers what nothing answers")
	}

	// This has more tokens than the model takes, and the server refuses it whole.
	r.remember("dump", strings.Repeat("0,1;", 1000))
	if done := result[progress](r, user, "memory_reindex", nil); done.Embedded != 1 {
		t.Errorf("a long memory gave %+v", done)
	}
}
