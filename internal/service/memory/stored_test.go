package memory

import (
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestMemoriesCanBeStoredAfterTheStateIsPutBack(t *testing.T) {
	r, path := newRig(t, Embedding{}), filepath.Join(t.TempDir(), "copy")
	r.remember("pump", "relay")
	_, err := r.store.Backup(t.Context(), path, false)
	testenv.Must(t, err)
	r.store, err = store.Open(path)
	testenv.Must(t, err)
	defer r.store.Close()
	r.remember("valve", "solenoid")
	r.finds("relay", "lexical", "pump")
	r.finds("solenoid", "lexical", "valve")
}

func TestNoVectorLooksLikeGarbledJSON(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 3000 {
		values := make([]float32, 1<<(i%10))
		for j := range values {
			values[j] = float32(random.NormFloat64())
		}
		if v := quantise(values); v[0] == '{' || v[0] == '[' {
			t.Fatalf("a vector starts with %q", v[:2])
		}
	}
}

func TestAPhraseIsWholeWords(t *testing.T) {
	for phrase, want := range map[string]bool{"GPIO1": false, "on GPIO": false, "lay": false, "GPIO17": true, "relay on": true, "GPIO2": true, "水泵": true} {
		if got := (record{Value: []byte(`"Relay on GPIO17, not GPIO27 or GPIO2. 打开水泵了"`)}).contains(phrase); got != want {
			t.Errorf("%q gave %v", phrase, got)
		}
	}
}

func TestAPhraseIsFoundHoweverItsMemoryIsEncoded(t *testing.T) {
	for value, phrase := range map[string]string{
		`"Two\nLines"`: "two lines", `"caf\u00e9 \u0041"`: "CAFÉ a", `"ÄRGER <b> \"x\""`: `ärger <b> "x"`, `{"pin":17,"on":true}`: "true pin 17", `"a\/b"`: "a/b", `"?!"`: "?!",
	} {
		r := newRig(t, Embedding{})
		r.remember("other", "nothing")
		result[stored](r, user, "memory_store", object{"key": "k", "value": value, "json": true})
		if got := result[forgotten](r, user, "memory_forget", object{"contains": phrase}); got.Key != "k" {
			t.Errorf("%q did not find %s", phrase, value)
		}
	}
}

func TestNoKeyLooksLikeGarbledJSON(t *testing.T) {
	r := newRig(t, Embedding{})
	r.remember(`{"pump": "the one in the north bed", "pin": 17}`, "whole")
	for _, key := range []string{`{"pump": "the one in the north bed", "pin`, ` [{"pump"}] is the one in the north bed`} {
		r.refuses(user, "memory_store", object{"key": key, "value": "relay"}, tools.InvalidArgs, "JSON")
	}
	_, err := r.store.Check()
	testenv.Must(t, err)
}
