package skills

import (
	"cmp"
	"context"
	"io"
	"io/fs"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/netguard"
	"github.com/edgeclaw/edgeclaw/internal/sorting"
	"github.com/edgeclaw/edgeclaw/tools"
)

// maxEntries bounds the files of a whole source.
const maxEntries = 50_000

// A tree is the files of a source, which may hold several skills.
type tree struct {
	// name is that of a nameless skill at its top.
	name, commit string
	entries      []entry
	// read hands over the contents of these entries in turn. A link's is its target.
	read  func(ctx context.Context, wanted []entry, take func(entry, io.Reader) error) error
	close func()
}

type entry struct {
	path   string
	size   int64
	mode   fs.FileMode
	object string // git's name for it
}

func tooManyEntries() error {
	return tools.Errorf(tools.TooLarge, "the source has more than %d files", maxEntries).WithHint("install from the skill's own folder")
}

func isWeb(source string) bool {
	return regexp.MustCompile(`^(?i)https?://`).MatchString(source)
}

// checkSource refuses what cannot be a source, and a path on the host for anyone but its owner.
func (l *Library) checkSource(who tools.Principal, from origin) error {
	if from.Ref != "" && (!regexp.MustCompile(`^\w[\w./+@-]*$`).MatchString(from.Ref) || strings.Contains(from.Ref, "..")) {
		return tools.Errorf(tools.InvalidArgs, "the ref cannot be %s", names.Quote(from.Ref)).WithHint("give a branch, a tag or a whole commit id")
	}
	if isWeb(from.Source) {
		_, err := netguard.Parse(from.Source)
		return err
	}
	_, inWorkspace := l.workspacePath(from.Source)
	asRepository := strings.HasPrefix(from.Source, "file://")
	switch {
	case !asRepository && regexp.MustCompile(`^([\w+.-]+::|[\w+.-]+://|[\w.-]+@[\w.-]+:)`).MatchString(from.Source):
		return tools.Errorf(tools.InvalidArgs, "a git URL must start with https:// or http://").
			WithHint("use the repository's https URL, or clone it yourself and install from the folder")
	case !isOwner(who) && (!inWorkspace || asRepository || from.Ref != ""):
		return tools.Errorf(tools.Denied, "only the host's own user may install from its files").
			WithHint("give an https URL, or a folder in the workspace with no ref")
	}
	return nil
}

func (l *Library) workspacePath(source string) (_ string, inside bool) {
	if filepath.IsAbs(source) {
		source, _ = filepath.Rel(l.options().Workspace, source) // "" is not local
	}
	return filepath.Clean(source), filepath.IsLocal(source)
}

// splitWebURL takes the ref and the folder from a URL as it is copied from a browser.
func splitWebURL(from origin) (*url.URL, origin) {
	address, _ := netguard.Parse(from.Source) // checkSource has passed it
	from.Ref = cmp.Or(from.Ref, address.Fragment)
	if parts := regexp.MustCompile(`^(/[^/]+/.+?)(?:/-)?/(?:tree|blob|src/branch)/([^/]+)/?(.*)$`).FindStringSubmatch(address.Path); parts != nil {
		address.Path, from.Ref, from.Path = parts[1], cmp.Or(from.Ref, parts[2]), cmp.Or(from.Path, parts[3], ".")
		if describesSkill(path.Base(from.Path)) {
			from.Path = path.Dir(from.Path)
		}
	}
	address = &url.URL{Scheme: address.Scheme, User: address.User, Host: address.Host, Path: strings.TrimRight(address.Path, "/")}
	from.Source = netguard.Redact(address)
	return address, from
}

// open returns a source's files, and the origin as it is to be recorded.
func (l *Library) open(ctx context.Context, from origin, scratch string) (*tree, origin, error) {
	who := tools.Caller(ctx)
	if err := l.checkSource(who, from); err != nil {
		return nil, from, err
	}
	if !isWeb(from.Source) {
		t, err := l.openLocal(ctx, &from, scratch)
		return t, from, err
	}
	address, from := splitWebURL(from)
	if err := l.checkSource(who, from); err != nil { // for a ref that the URL brought
		return nil, from, err
	}
	relay, err := startRelay(ctx, address, netguard.Guard{AllowPrivate: from.Private, Proxy: l.options().Proxy})
	if err != nil {
		return nil, from, err
	}
	defer relay.close()
	t, err := l.fetch(ctx, scratch, relay.url, from.Ref)
	if err != nil {
		return nil, from, cmp.Or(relay.failure(), err)
	}
	t.name = strings.TrimSuffix(path.Base(address.Path), ".git")
	return t, from, nil
}

// skillFolders are the folders that hold a skill, the shallowest first.
func (t *tree) skillFolders() (folders []string) {
	for _, e := range t.entries {
		if describesSkill(path.Base(e.path)) {
			folders = append(folders, path.Dir(e.path))
		}
	}
	sorting.Sort(folders, func(a, b string) int {
		return cmp.Or(cmp.Compare(strings.Count(a, "/"), strings.Count(b, "/")), cmp.Compare(a, b))
	})
	return slices.Compact(folders)
}

// choose finds the skills that are wanted, by a folder's path or name. A folder that is
// no skill stands for those below it.
func (t *tree) choose(wanted string, all bool) ([]string, error) {
	every := t.skillFolders()
	if len(every) == 0 {
		return nil, tools.Errorf(tools.NotFound, "the source has no SKILL.md or SKILL.toml").WithHint("give a skill's folder, or a repository of skills")
	}
	wanted = path.Clean(cmp.Or(wanted, "."))
	if slices.Contains(every, wanted) && !all {
		return []string{wanted}, nil
	}
	var chosen, known []string
	for _, folder := range every {
		below, isNamed := wanted == "." || strings.HasPrefix(folder+"/", wanted+"/"), slug(path.Base(folder)) == slug(wanted)
		// Repositories keep copies of a skill for each product that reads it.
		if name := path.Base(folder); (below || isNamed) && !slices.Contains(known, name) {
			chosen, known = append(chosen, folder), append(known, name)
		}
	}
	switch {
	case len(chosen) == 0:
		for _, folder := range every {
			known = append(known, path.Base(folder))
		}
		return nil, tools.Errorf(tools.NotFound, "the source has no skill %s", names.Quote(wanted)).WithHint("%s", names.Suggest(wanted, known))
	case len(chosen) > maxSkills && all:
		return nil, tools.Errorf(tools.TooLarge, "the source has %d skills, and the limit is %d", len(chosen), maxSkills).WithHint(`choose one with "skill"`)
	case len(chosen) > 1 && !all:
		return nil, tools.Errorf(tools.InvalidArgs, "the source has %d skills: %s", len(chosen), strings.Join(known, ", ")).
			WithHint(`choose one with "skill", or take them all with "all"`)
	}
	return chosen, nil
}
