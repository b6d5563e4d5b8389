package signature

import (
	"bytes"
	"crypto/ed25519"
	"encoding/hex"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

const request = `{"id":"a1","tool":"hardware_reset","expires":1935684000}`

func seeded(seed byte) *Key {
	return &Key{ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize))}
}

func trusting(key *Key) Trust { return Trust{Keys: map[Public]string{key.Public(): "alice"}} }

func TestASignatureGivesItsRequestKeyAndTime(t *testing.T) {
	key, at := seeded(1), time.UnixMicro(1935683000_123457).UTC()
	message := key.SignAt(at, "@farm", []byte(request))
	for _, message := range [][]byte{message, bytes.Replace(message, []byte("\n"), []byte("\r\n"), 1)} {
		got, err := trusting(key).Verify("@farm", message)
		if err != nil || string(got.Request) != request || !got.Signed.Equal(at) || got.Key != "alice:"+string(key.Public()[:8]) {
			t.Fatalf("got %+v, %v", got, err)
		}
		if !key.Public().HasLabel(got.Key) || seeded(2).Public().HasLabel(got.Key) {
			t.Errorf("%s is taken for the wrong key's", got.Key)
		}
	}
	if added := len(message) - len(request); added < 260 || added > 270 {
		t.Errorf("a signature adds %d bytes, and the manual says about 265", added)
	}
}

func TestAWellSignedButWrongHeaderIsRefused(t *testing.T) {
	key := seeded(1)
	good := `{"alg":"EdDSA","b64":false,"crit":["b64"],"kid":"` + string(key.Public()) + `","aud":"shed","iat":1935683000}`
	for _, test := range []struct{ from, to, want string }{
		{`{`, `{"typ":"JOSE",`, ""},
		{`EdDSA`, `Ed25519`, ""},
		{`EdDSA`, `none`, "alg"},
		{`EdDSA`, `HS256`, "alg"},
		{`"alg"`, `"ALG"`, "alg"},
		{`false`, `true`, "b64"},
		{`false`, `null`, "b64"},
		{`["b64"]`, `[]`, "crit"},
		{`["b64"]`, `["b64","exp"]`, "crit"},
		{`"shed"`, `"@shed"`, `signed for "@shed"`},
		{`"shed"`, `"Shed"`, `signed for "Shed"`},
		{`"shed"`, `["shed"]`, "aud"},
		{`}`, `,"aud":"barn"}`, `signed for "barn"`},
		{`1935683000`, `1935683000000`, "iat"},
		{`1935683000`, `null`, "iat"},
		{string(key.Public()), "alice", "kid"},
		{string(key.Public()), string(seeded(2).Public()), "not one that this device trusts"},
		{`{`, `[`, "not a JSON object"},
		{`{`, `{"pad":"` + strings.Repeat("x", MaxLine) + `",`, "no line feed"},
	} {
		protected := []byte(encode([]byte(strings.Replace(good, test.from, test.to, 1))))
		signed := encode(ed25519.Sign(key.private, signingInput(protected, []byte(request))))
		_, err := trusting(key).Verify("shed", []byte(string(protected)+".."+signed+"\n"+request))
		if (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
			t.Errorf("with %.40s for %s: got %v, want %q", test.to, test.from, err, test.want)
		}
	}
}

func TestNoChangedMessageIsAccepted(t *testing.T) {
	key, random := seeded(1), rand.New(rand.NewPCG(1, 2))
	message := key.SignAt(time.Unix(1935683000, 0), "shed", []byte(request))
	for i := range message {
		flipped := slices.Clone(message)
		flipped[i] ^= 1 << random.IntN(8)
		for _, changed := range [][]byte{flipped, message[:i], slices.Delete(slices.Clone(message), i, i+1), slices.Insert(slices.Clone(message), i+1, ' ')} {
			if _, err := trusting(key).Verify("shed", changed); err == nil {
				t.Fatalf("accepted %q", changed)
			}
		}
	}
}

func FuzzVerify(f *testing.F) {
	key := seeded(1)
	f.Add(key.SignAt(time.Unix(1935683000, 0), "shed", []byte(request)))
	f.Fuzz(func(t *testing.T, message []byte) {
		if got, err := trusting(key).Verify("shed", message); err == nil && string(got.Request) != request {
			t.Fatalf("accepted %q", message)
		}
		_, _ = parseKey(message)
		if public, err := ParsePublic(string(message)); err == nil && len(public) != 43 {
			t.Fatalf("%q is no key", public)
		}
	})
}

func TestAKeyFileIsPrivateAndNeverReplaced(t *testing.T) {
	path := filepath.Join(t.TempDir(), FileName)
	made, err := Create(path)
	testenv.Must(t, err)
	if _, err := Create(path); !errors.Is(err, os.ErrExist) {
		t.Errorf("a second key got %v", err)
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file is %v, %v", info, err)
	}
	text := string(testenv.Read(t, path))
	for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"), "\n\n" + strings.TrimSpace(text)} {
		if key, err := Load(testenv.Write(t, t.TempDir(), "key", saved)); err != nil || key.Public() != made.Public() {
			t.Errorf("%q gave %v", saved, err)
		}
	}
}

func TestOpenSSLsKeys(t *testing.T) {
	folder := t.TempDir()
	openssl := func(words string) string {
		return testenv.Run(t, folder, testenv.Program(t, "openssl", "openssl"), strings.Fields(words)...)
	}
	openssl("genpkey -algorithm ed25519 -out key")
	key, err := Load(filepath.Join(folder, "key"))
	testenv.Must(t, err)
	printed := openssl("pkey -in key -pubout")
	for _, text := range []string{printed, strings.Split(printed, "\n")[1], " " + string(key.Public()) + "=\n"} {
		if public, err := ParsePublic(text); err != nil || public != key.Public() {
			t.Errorf("%q gave %s, %v", text, public, err)
		}
	}
	for text, want := range map[string]string{
		printed: `holds "PUBLIC KEY"`,
		openssl("pkey -in key -aes128 -passout pass:word"): "passphrase",
		openssl("genpkey -algorithm x25519"):               "not an Ed25519 key",
		openssl("pkey -in key")[:60]:                       "not a whole PEM file",
		strings.Repeat("x", maxKeyFile+1):                  "over 64 KiB",
	} {
		if _, err := Load(testenv.Write(t, folder, "bad", text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	openssl("genpkey -algorithm x25519 -out other")
	for _, text := range []string{openssl("pkey -in key"), strings.Split(openssl("pkey -in key"), "\n")[1], openssl("pkey -in other -pubout"), "", "alice"} {
		if _, err := ParsePublic(text); err == nil || text != "" && strings.Contains(err.Error(), text) {
			t.Errorf("%q as a public key gave %v", text, err)
		}
	}
}

func TestAKeyForWhichAnyoneCanSignIsRefused(t *testing.T) {
	for _, point := range []string{
		strings.Repeat("00", 32), "01" + strings.Repeat("00", 31), strings.Repeat("00", 31) + "80", "ec" + strings.Repeat("ff", 30) + "7f",
		"26e8958fc2b227b045c3f489f2ef98f0d5dfac05d3c63339b13802886d53fc05",
	} {
		raw, _ := hex.DecodeString(point)
		if _, err := ParsePublic(encode(raw)); err == nil || !strings.Contains(err.Error(), "anyone") {
			t.Errorf("%s gave %v", point, err)
		}
	}
	for seed := range byte(50) {
		_, err := ParsePublic(string(seeded(seed).Public()))
		testenv.Must(t, err)
	}
}

func TestPyJWTVerifiesOurSignature(t *testing.T) {
	const script = `
import sys, jwt
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
line, payload = sys.argv[2].split("\n", 1)
key = Ed25519PublicKey.from_public_bytes(jwt.utils.base64url_decode(sys.argv[1][1:]))
print(jwt.api_jws.decode_complete(line, key, ["EdDSA"], detached_payload=payload.encode())["header"]["aud"])
`
	testenv.File(t, "/usr/lib/python3/dist-packages/jwt", "python3-jwt")
	testenv.File(t, "/usr/lib/python3/dist-packages/cryptography", "python3-cryptography")
	key := seeded(1)
	if got := testenv.Run(t, ".", "/usr/bin/python3", "-c", script, "="+string(key.Public()), string(key.Sign("shed", []byte(request)))); strings.TrimSpace(got) != "shed" {
		t.Errorf("got %s", got)
	}
}

func BenchmarkVerify(b *testing.B) {
	key, large := seeded(1), make([]byte, 4<<20)
	for name, message := range map[string][]byte{
		"small": key.Sign("shed", []byte(request)), "4 MiB": key.Sign("shed", large), "4 MiB from a stranger": seeded(2).Sign("shed", large),
	} {
		b.Run(name, func(b *testing.B) {
			trust := trusting(key)
			for b.Loop() {
				_, _ = trust.Verify("shed", message)
			}
		})
	}
}
