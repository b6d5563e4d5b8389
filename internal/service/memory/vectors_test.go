package memory

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/tools"
)

// kennel has more memories than a recall embeds by itself, and one about a dog.
func kennel(t *testing.T, embedding Embedding) *rig {
	r := newRig(t, embedding)
	r.remember("pet", "dog")
	for i := range 39 {
		r.remember(fmt.Sprint("note", i), fmt.Sprint("item", i))
	}
	return r
}

func fail(err error) func(context.Context, []string) error {
	return func(context.Context, []string) error { return err }
}

func hang(ctx context.Context, _ []string) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestNothingIsFoundWhereNothingMatches(t *testing.T) {
	for _, shared := range []float32{0, 1.7} {
		r := kennel(t, (&thesaurus{dimensions: 384, shared: shared}).as("m"))
		result[progress](r, user, "memory_reindex", nil)
		if got := r.finds("hound", "hybrid", "pet"); got.Memories[0].By != "meaning" || got.Note != "" {
			t.Errorf("got %s", jsontext.Of(got))
		}
		r.finds("capital city of distant Australia", "hybrid")
		r.finds("what is the?!", "hybrid")
	}
}

func TestAnIdentifierOutweighsTheWordsAroundIt(t *testing.T) {
	m := &thesaurus{dimensions: 384}
	r := newRig(t, Embedding{Model: "deaf to pins", Embedder: embedFunc(func(texts []string) [][]float32 {
		for i := range texts {
			texts[i] = strings.NewReplacer("A1", "", "A2", "").Replace(texts[i])
		}
		vectors, _ := m.Embed(t.Context(), texts)
		return vectors
	})})
	r.remember("sensor", "A1")
	r.remember("battery", "A2")
	if got := r.ask("sensor A2"); got.Mode != "hybrid" || keys(got)[0] != "battery" {
		t.Errorf("got %s", jsontext.Of(got))
	}
	r.Configure(Embedding{})
	r.finds("please tell me exactly whatever thing somebody once wired, long ago, onto A2", "lexical", "battery")
}

func TestANearMissAtAnIdentifierIsSaidToBeOne(t *testing.T) {
	r := newRig(t, Embedding{})
	r.remember("pump", "relay on GPIO17")
	r.finds("GPIO18", "lexical")
	if got := r.finds("pump relay GPIO18", "lexical", "pump"); !strings.Contains(got.Note, "none of these mentions gpio18") {
		t.Errorf("got %s", jsontext.Of(got))
	}
}

func TestWithNoDaemonAFewAreEmbeddedByTheRecallAndManyByACommand(t *testing.T) {
	m := &thesaurus{dimensions: 384}
	r := kennel(t, Embedding{Embedder: m, Model: "e5", QueryPrefix: "query: ", DocumentPrefix: "passage: "})
	if requests := m.drain(); requests != nil {
		t.Errorf("a store sent %q", requests)
	}
	if got := r.finds("dog", "hybrid", "pet"); !strings.Contains(got.Note, "40 of 40") || !strings.Contains(got.Note, "memory_reindex") {
		t.Errorf("got %s", jsontext.Of(got))
	}
	for _, all := range []bool{false, true} {
		if done := result[progress](r, user, "memory_reindex", object{"all": all}); done.Embedded != 40 {
			t.Errorf("got %+v", done)
		}
	}
	r.remember("pet", "dog") // unchanged, so it keeps its vector
	r.remember("stray", "dog")
	commits, _ := r.store.Commits(), m.drain()
	if got := r.ask("hound"); got.Count != 2 || got.Note != "" || r.store.Commits() != commits {
		t.Errorf("got %s, with %d commits", jsontext.Of(got), r.store.Commits()-commits)
	}
	if got, want := slices.Concat(m.drain()...), []string{landmarkText, "query: hound", landmarkText, "passage: stray: dog"}; !slices.Equal(got, want) {
		t.Errorf("sent %q, want %q", got, want)
	}
}

func TestAChangeOfModelLosesNothing(t *testing.T) {
	for name, change := range map[string]func(*rig, *thesaurus){
		"name":                  func(r *rig, m *thesaurus) { r.Configure(m.as("second")) },
		"prefix":                func(r *rig, m *thesaurus) { r.Configure(Embedding{Embedder: m, Model: "first", DocumentPrefix: "x: "}) },
		"dimensions":            func(_ *rig, m *thesaurus) { m.set(func() { m.dimensions = 768 }) },
		"weights, under a name": func(_ *rig, m *thesaurus) { m.set(func() { m.seed = 1 }) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m := &thesaurus{dimensions: 384}
				r := kennel(t, m.as("first"))
				r.daemon()
				synctest.Wait()
				r.finds("hound", "hybrid", "pet")

				r.making <- struct{}{} // holds the worker back
				change(r, m)
				if got := r.finds("dog", "hybrid", "pet"); !strings.Contains(got.Note, "40 of 40") {
					t.Errorf("meanwhile: %s", jsontext.Of(got))
				}
				<-r.making
				synctest.Wait()
				if got := r.finds("hound", "hybrid", "pet"); got.Note != "" {
					t.Errorf("afterwards: %s", jsontext.Of(got))
				}

				m.set(func() { m.dimensions, m.seed, m.requests = 384, 0, nil })
				r.Configure(m.as("first"))
				r.finds("hound", "hybrid", "pet")
				synctest.Wait()
				if sent := slices.Concat(m.drain()...); len(sent) > 4 || r.spaces()[0].Slot != 0 {
					t.Errorf("going back sent %q", sent)
				}
			})
		})
	}
}

func TestAThirdModelTakesTheOldestOnesPlace(t *testing.T) {
	r := kennel(t, Embedding{})
	for seed := range uint64(3) {
		r.Configure((&thesaurus{dimensions: 384, seed: seed}).as("m"))
		if done := result[progress](r, user, "memory_reindex", nil); done.Embedded != 40 || len(r.spaces()) > keptSpaces {
			t.Errorf("model %d: %+v", seed, done)
		}
		r.finds("hound", "hybrid", "pet")
	}
}

func TestASlowEndpointHoldsUpOneRecallAndNoStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, start := &thesaurus{dimensions: 384, fault: hang}, time.Now()
		r := kennel(t, m.as("m"))
		r.daemon()
		for range 3 {
			r.remember("more", time.Now().String())
			if got := r.finds("dog", "lexical", "pet"); !strings.Contains(got.Note, "no answer in 5s") {
				t.Errorf("got %s", jsontext.Of(got))
			}
		}
		if took := time.Since(start); took != 5*time.Second {
			t.Errorf("it took %v", took)
		}
		m.set(func() { m.fault = nil })
		time.Sleep(batchTimeout + firstRetry)
		r.finds("hound", "hybrid", "pet")
	})
}

func TestTheWorkerBacksOffAndThenRests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &thesaurus{dimensions: 384, fault: fail(errors.New("no route"))}
		r := kennel(t, m.as("m"))
		r.daemon()
		for i := range 60 {
			r.remember("minute", fmt.Sprint(i))
			time.Sleep(time.Minute)
		}
		if tries := len(m.drain()); tries < 5 || tries > 12 {
			t.Errorf("%d tries in an hour", tries)
		}
		m.set(func() { m.fault = nil })
		r.ask("dog") // which finds it back, and tells the worker
		synctest.Wait()
		r.finds("hound", "hybrid", "pet")

		commits, _ := r.store.Commits(), m.drain()
		r.Configure(m.as("m"))
		time.Sleep(30 * 24 * time.Hour)
		if sent := m.drain(); sent != nil || r.store.Commits() != commits {
			t.Errorf("while idle it sent %q, and made %d commits", sent, r.store.Commits()-commits)
		}
	})
}

func TestAMemoryThatChangesWhileItIsEmbeddedKeepsNoOldVector(t *testing.T) {
	m := &thesaurus{dimensions: 384}
	r := kennel(t, m.as("m"))
	m.fault = func(_ context.Context, texts []string) error {
		if slices.Contains(texts, "pet: dog") {
			r.remember("pet", "cat")
		}
		return nil
	}
	result[progress](r, user, "memory_reindex", nil)
	r.finds("hound", "hybrid")
	if got := r.finds("cat", "hybrid", "pet"); got.Memories[0].By != "both" {
		t.Errorf("got %s", jsontext.Of(got))
	}
}

func TestATextThatTheModelRefusesHoldsUpNoOther(t *testing.T) {
	m := &thesaurus{dimensions: 384, fault: func(_ context.Context, texts []string) error {
		if slices.ContainsFunc(texts, func(text string) bool { return len(text) > 500 || strings.Contains(text, "poison") }) {
			return errors.New("refused")
		}
		return nil
	}}
	r := newRig(t, m.as("m"))
	r.remember("bad", "poison")
	r.remember("long", strings.Repeat("dog ", 1000))
	if done := result[progress](r, user, "memory_reindex", nil); done.Embedded != 1 || !slices.Equal(done.Refused, []string{"bad"}) {
		t.Errorf("got %+v", done)
	}
	r.finds("hound", "hybrid", "long")
	if got := r.finds("bad", "hybrid", "bad"); strings.Contains(got.Note, "memory_reindex") {
		t.Errorf("it sends the user to a command that would not help: %s", got.Note)
	}
}

func TestAnOutageInMidBatchSkipsNothing(t *testing.T) {
	for _, cause := range []error{errors.New("no route"), tools.Errorf(tools.Busy, "too many requests")} {
		m, down := &thesaurus{dimensions: 384}, false
		r := kennel(t, m.as("m"))
		m.fault = func(_ context.Context, texts []string) error {
			limited := slices.Contains(texts, "note20: item20")
			if down = down || limited && len(texts) == 2 && tools.AsError(cause).Code != tools.Busy; down || limited {
				return cause
			}
			return nil
		}
		r.refuses(user, "memory_reindex", nil, tools.AsError(cause).Code, cause.Error())
		m.fault = nil
		if done := result[progress](r, user, "memory_reindex", nil); done.Embedded != 40-batchSize {
			t.Errorf("got %+v", done)
		}
	}
}

type embedFunc func(texts []string) [][]float32

func (f embedFunc) Embed(_ context.Context, texts []string) ([][]float32, error) {
	return f(texts), nil
}

func TestNonsenseFromTheEndpointMakesRecallLexical(t *testing.T) {
	r := newRig(t, Embedding{})
	r.remember("pet", "dog")
	for words, values := range map[string][]float32{
		"empty": {0, 0}, "not finite": {float32(math.NaN())}, "the limit is 4096": make([]float32, 5000), "the same vector": {1, 2},
	} {
		r.Configure(Embedding{Embedder: embedFunc(func(texts []string) [][]float32 { return slices.Repeat([][]float32{values}, len(texts)) })})
		if got := r.finds("dog", "lexical", "pet"); !strings.Contains(got.Note, words) {
			t.Errorf("got %s, want %q", got.Note, words)
		}
	}
	m := &thesaurus{dimensions: 384}
	m.fault = func(context.Context, []string) error { m.seed++; return nil }
	r.Configure(m.as("m"))
	r.refuses(user, "memory_reindex", nil, tools.Failed, "keeps changing")
}
