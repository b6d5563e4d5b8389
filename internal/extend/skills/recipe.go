package skills

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/netguard"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/internal/sandbox"
	"github.com/edgeclaw/edgeclaw/tools"
)

// kinds are in the order of preference. apt is last because it alone needs root.
const kinds = "brew uv npm go download apt"

// recipe is one way to get programs that a skill needs.
type recipe struct {
	ID    string   `json:"id,omitempty"`
	Kind  string   `json:"kind"`
	Label string   `json:"label,omitempty"`
	Bins  []string `json:"bins"`

	systems  []string
	packages []string
	// These are a download's.
	url, archive, sha256 string
	strip                int
}

func readRecipe(entry field) recipe {
	r := recipe{
		ID: plaintext.OneLine(entry.at("id").prose()), Kind: strings.ToLower(plaintext.OneLine(entry.at("kind", "type").prose())),
		Label: plaintext.OneLine(entry.at("label").prose()), Bins: append([]string{}, entry.at("bins").words()...), systems: entry.at("os").words(),
		url: entry.at("url").prose(), archive: strings.ToLower(entry.at("archive").prose()),
		sha256: strings.ToLower(entry.at("sha256").prose()), strip: entry.at("stripComponents").number(0, 0, maxDepth),
	}
	for _, item := range entry.at("formula", "package", "pkg", "module", "packages").list() {
		r.packages = append(r.packages, strings.Fields(item.prose())...)
	}
	if among(r.Kind, "node pnpm yarn") { // all take the same packages
		r.Kind = "npm"
	}
	return r
}

// step is a recipe as it would run here.
type step struct {
	Recipe string   `json:"recipe"`
	Kind   string   `json:"kind"`
	Bins   []string `json:"bins"`
	// Command is what runs, as a person would type it.
	Command string `json:"command"`
	// System is true if it changes the whole host, and so runs outside the sandbox.
	System bool `json:"system"`

	recipe    recipe
	args, env []string
}

// checkPackages lets through only names in the installer's own index: no option, path or URL.
func (r recipe) checkPackages() error {
	pattern := map[string]string{
		"apt":  `^[a-z0-9][a-z0-9.+-]*[a-z0-9+](=[\w.+:~-]*\w)?$`, // a final - would remove the package
		"brew": `^(\w[\w.-]*/\w[\w.-]*/)?\w[\w.+@-]*$`,
		"npm":  `^(@\w[\w.-]*/)?\w[\w.-]*(@[\w^~<>=*][\w.^~<>=*-]*)?$`,
		"uv":   `^\w[\w.-]*(\[[\w,-]+\])?([=<>~!@][\w.*,=<>~!]+)?$`,
		"go":   `^\w[\w-]*\.[\w./~-]+(@[\w.+-]+)?$`,
	}[r.Kind]
	if len(r.packages) == 0 || len(r.packages) > 1 && r.Kind == "uv" {
		return tools.Errorf(tools.Failed, "it must name one package")
	}
	for _, name := range r.packages {
		if !regexp.MustCompile(pattern).MatchString(name) || r.Kind != "go" && among(filepath.Ext(name), ".deb .gz .rb .tar .tgz .whl .zip") {
			return tools.Errorf(tools.Failed, "%s is not a package's name", names.Quote(name))
		}
	}
	return nil
}

// findInstaller also looks where edgeclaw's own user would, since most are installed in a home folder.
func findInstaller(name string) string {
	if path, err := exec.LookPath(name); err == nil {
		return path
	}
	home, _ := os.UserHomeDir()
	return sandbox.Find(name, filepath.Join("/usr/local/go/bin", name), filepath.Join("/home/linuxbrew/.linuxbrew/bin", name), filepath.Join("/", home, ".local/bin", name))
}

// step says how the recipe would install into dir, or why it cannot.
func (r recipe) step(dir string) (step, error) {
	s := step{Recipe: cmp.Or(r.ID, r.Kind), Kind: r.Kind, Bins: r.Bins, System: among(r.Kind, "apt brew"), recipe: r}
	switch {
	case !among(r.Kind, kinds):
		return s, tools.Errorf(tools.Failed, "edgeclaw has no recipes of this kind")
	case !suitsHost(r.systems):
		return s, tools.Errorf(tools.Failed, "it is for %s", strings.Join(r.systems, " or "))
	case r.Kind == "download":
		address, err := netguard.Parse(r.url)
		if err != nil {
			return s, err
		}
		s.Command = "download " + netguard.Redact(address)
		if address.RawQuery != "" { // it may hold a key, but it may choose the file too
			s.Command += fmt.Sprintf(" (query %.8x)", sha256.Sum256([]byte(address.RawQuery)))
		}
		if r.sha256 != "" {
			s.Command += " (sha256 " + plaintext.OneLine(r.sha256) + ")"
		}
		return s, nil
	}
	if err := r.checkPackages(); err != nil {
		return s, err
	}
	program := findInstaller(strings.Replace(r.Kind, "apt", "apt-get", 1))
	if program == "" {
		return s, tools.Errorf(tools.Unavailable, "%s is not installed", r.Kind)
	}
	packages, bin := slices.Clone(r.packages), filepath.Join(dir, "bin")
	switch r.Kind {
	case "apt":
		// Without Pattern-Only, apt-get takes a name such as lib.+ for a pattern, and installs all that match.
		s.args, s.env = []string{program, "-o", "APT::Cmd::Pattern-Only=true", "install", "--yes", "--no-remove", "--no-install-recommends"}, []string{"DEBIAN_FRONTEND=noninteractive"}
		if os.Geteuid() != 0 {
			s.args = append([]string{"sudo", "--non-interactive"}, s.args...)
		}
	case "brew":
		s.args, s.env = []string{program, "install"}, []string{"HOME=" + os.Getenv("HOME"), "NONINTERACTIVE=1"}
	case "npm":
		s.args = []string{program, "install", "--global", "--no-audit", "--no-fund", "--prefix", dir}
	case "uv":
		s.args, s.env = []string{program, "tool", "install", "--force"}, []string{"UV_TOOL_DIR=" + filepath.Join(dir, "uv"), "UV_TOOL_BIN_DIR=" + bin}
	case "go":
		s.args, s.env = []string{program, "install", "-modcacherw"}, []string{"GOBIN=" + bin}
		for i, module := range packages {
			if !strings.Contains(module, "@") {
				packages[i] += "@latest"
			}
		}
	}
	s.args = append(s.args, packages...)
	s.Command = strings.Join(s.args, " ")
	return s, nil
}
