package readable

import (
	"crypto/sha256"
	"net/url"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/plaintext"
)

// digest stands for an address, in less memory.
type digest [8]byte

func digestOf(address string) digest {
	sum := sha256.Sum256([]byte(address))
	return digest(sum[:])
}

// link gives each page's address once, whole, so that it can be fetched as it stands.
func (w *writer) link(n *node) {
	label := ""
	if n.first != nil && n.first.next == nil && n.first.tag == "" {
		label = strings.TrimSpace(n.first.text)
	}
	if strings.HasPrefix(n.text, "#") && (label == "#" || label == "¶" || label == "§") {
		return
	}
	target, err := w.base.Parse(n.text)
	if n.text == "" || n.text[0] == '#' || err != nil || !in(" http https mailto ", target.Scheme) {
		w.children(n)
		return
	}
	address := spell(target)
	switch {
	case w.linked[digestOf(address)] || len(address) > maxLink || label == address:
		w.children(n)
	case n.layout: // a card, with a heading in it
		w.children(n)
		w.write("<" + address + ">")
	default:
		w.linked[digestOf(address)] = w.oneLine(n, "[", "]("+address+")")
	}
}

func spell(target *url.URL) string {
	target.Fragment = ""
	address := plaintext.Printable(target.String())
	for sign, code := range map[string]string{" ": "%20", "(": "%28", ")": "%29", "|": "%7C"} {
		address = strings.ReplaceAll(address, sign, code)
	}
	return address
}

// pointer names another page that a browser would show in this one's place.
func (w *writer) pointer(kind, reference string) {
	target, err := w.base.Parse(reference)
	if reference == "" || err != nil || !in(" http https ", target.Scheme) {
		return
	}
	if address := spell(target); !w.linked[digestOf(address)] && len(address) <= maxLink {
		w.lineBreak(1)
		w.write("[" + kind + "](" + address + ")")
		w.lineBreak(1)
	}
}
