package memory

import (
	"context"
	"encoding/json"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

type object = map[string]any

var (
	user   = tools.Principal{Origin: tools.CLI}
	model  = tools.Principal{Origin: tools.CLI, Model: true}
	remote = tools.Principal{Origin: tools.MQTT}
)

type rig struct {
	*Service
	t        testing.TB
	registry *tools.Registry
}

func newRig(t testing.TB, embedding Embedding) *rig {
	state, err := store.Open(filepath.Join(t.TempDir(), "edgeclaw.db"))
	testenv.Must(t, err)
	state.NoSync = true
	t.Cleanup(func() { state.Close() })
	all := tools.Rules{Allow: []string{"*"}}
	r := &rig{New(Options{Store: state, Embedding: embedding}), t, tools.NewRegistry(tools.Options{
		Policy: tools.Policy{Origins: map[tools.Origin]tools.Rules{tools.MQTT: all, tools.MCP: all}},
	})}
	testenv.Must(t, r.registry.Add(r.Tools()...))
	return r
}

// daemon runs the worker until the test ends.
func (r *rig) daemon() {
	var worker sync.WaitGroup
	worker.Go(func() { _ = r.Run(r.t.Context()) })
	r.t.Cleanup(worker.Wait)
}

func (r *rig) call(who tools.Principal, tool string, args any) tools.Reply {
	return r.registry.Call(r.t.Context(), who, tools.Request{Tool: tool, Args: jsontext.Of(args)})
}

func result[R any](r *rig, who tools.Principal, tool string, args any) (result R) {
	r.t.Helper()
	reply := r.call(who, tool, args)
	if !reply.OK {
		r.t.Fatalf("%s %v: %v", tool, args, reply.Error)
	}
	testenv.Must(r.t, json.Unmarshal(reply.Result, &result))
	return result
}

func (r *rig) remember(key, value string) {
	r.t.Helper()
	result[stored](r, user, "memory_store", object{"key": key, "value": value})
}

func (r *rig) ask(query string) recalled {
	r.t.Helper()
	return result[recalled](r, user, "memory_recall", object{"query": query})
}

// finds wants exactly these keys, in this mode.
func (r *rig) finds(query, mode string, want ...string) recalled {
	r.t.Helper()
	got := r.ask(query)
	if got.Mode != mode || !slices.Equal(keys(got), want) {
		r.t.Errorf("%q found %s, want %s %q", query, jsontext.Of(got), mode, want)
	}
	return got
}

func (r *rig) refuses(who tools.Principal, tool string, args any, code tools.Code, words string) {
	r.t.Helper()
	if reply := r.call(who, tool, args); reply.OK || reply.Error.Code != code || !strings.Contains(reply.Error.Message, words) {
		r.t.Errorf("%s %.80s gave %s, want %s with %q", tool, jsontext.Of(args), jsontext.Of(reply), code, words)
	}
}

func keys(got recalled) (keys []string) {
	for _, memory := range got.Memories {
		keys = append(keys, memory.Key)
	}
	return keys
}

// thesaurus is a model that knows only that a hound is a dog. A text's vector is the sum
// of a random one for each word.
type thesaurus struct {
	sync.Mutex
	dimensions int
	seed       uint64
	shared     float32 // a part that all its vectors have, as e5's do
	fault      func(ctx context.Context, texts []string) error
	requests   [][]string
}

func (m *thesaurus) as(name string) Embedding { return Embedding{Embedder: m, Model: name} }

func (m *thesaurus) set(change func()) {
	m.Lock()
	defer m.Unlock()
	change()
}

// drain returns the requests since the last time.
func (m *thesaurus) drain() (requests [][]string) {
	m.set(func() { requests, m.requests = m.requests, nil })
	return requests
}

func (m *thesaurus) Embed(ctx context.Context, texts []string) (vectors [][]float32, _ error) {
	m.Lock()
	m.requests = append(m.requests, texts)
	fault, dimensions, seed := m.fault, m.dimensions, m.seed
	m.Unlock()
	if fault != nil {
		if err := fault(ctx, texts); err != nil {
			return nil, err
		}
	}
	for _, text := range texts {
		sum := slices.Repeat([]float32{m.shared}, dimensions)
		terms := queryTerms(strings.ReplaceAll(text, "hound", "dog"))
		if terms == nil {
			terms = []term{{text: text}}
		}
		for _, t := range terms {
			hash := fnv.New64a()
			hash.Write([]byte(t.text))
			random := rand.New(rand.NewPCG(hash.Sum64(), seed))
			for i := range sum {
				sum[i] += float32(random.NormFloat64() / math.Sqrt(float64(len(terms))))
			}
		}
		vectors = append(vectors, sum)
	}
	return vectors, nil
}
