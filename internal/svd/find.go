package svd

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
)

const maxName, maxListed = 200, 80

// Find looks up a register, as "GPIOA.MODER", or one field, as "GPIOA.MODER.MODER5",
// in any letter case. The peripheral may be left out where only one has the register.
// The first device that has it wins. What cannot be read is an error.
func Find(name string, devices ...*Device) (Register, error) {
	if len(name) > maxName {
		return Register{}, fault(`write it as in "GPIOA.MODER"`, "a register's name has at most %d characters", maxName)
	}
	var roots []*instance
	for _, device := range devices {
		roots = append(roots, &instance{lineage: lineage{device.root}, name: device.root.name()})
	}
	var s search
	register, err := s.find(roots, strings.Split(strings.ReplaceAll(name, "->", "."), "."))
	if s.exhausted() {
		return Register{}, fault("name the peripheral too, and check the file's dim and derivedFrom", "there are too many registers to search for %s", names.Quote(name))
	}
	return register, err
}

func (s *search) find(scopes []*instance, path []string) (Register, error) {
	for depth := 0; ; depth++ {
		var children []*instance
		for _, scope := range scopes {
			if scope.err != nil {
				return Register{}, scope.err
			}
			children = append(children, s.children(scope)...)
		}
		if depth == len(path) {
			return Register{}, fault("add one of: "+list(children, (*instance).ownName), "%s is a %s, and not a register", scopes[0].path(), scopes[0].kind())
		}
		word := strings.TrimSpace(path[depth])
		found := matching(children, word)
		if found == nil {
			found = s.below(children, word, 0)
			if len(found) > 1 {
				return Register{}, fault("use one of: "+list(found, (*instance).path), "%d registers are named %s", len(found), names.Quote(word))
			}
		}
		switch {
		case found == nil && depth == 0:
			return Register{}, unknown(children, word, "there is no peripheral or register")
		case found == nil:
			return Register{}, unknown(children, word, scopes[0].path()+" has no register")
		case found[0].kind() == kindRegister:
			return s.readable(found[0], path[depth+1:])
		}
		scopes = found
	}
}

// sameName takes "ISER0" for "ISER[0]".
func sameName(a, b string) bool {
	plain := func(name string) string { return strings.ReplaceAll(strings.ReplaceAll(name, "[", ""), "]", "") }
	return strings.EqualFold(plain(a), plain(b))
}

func matching(candidates []*instance, word string) (found []*instance) {
	for _, matches := range []func(*instance) bool{
		func(in *instance) bool { return in.name == word },
		func(in *instance) bool { return sameName(in.name, word) },
		// Some files repeat the peripheral in its registers: GPIOB.GPIOB_MODER.
		func(in *instance) bool {
			prefix, rest, _ := strings.Cut(in.name, "_")
			return in.parent.parent != nil && len(prefix) >= 3 && strings.HasPrefix(in.parent.name, prefix[:3]) && rest != "" && sameName(rest, word)
		},
	} {
		for _, in := range candidates {
			if matches(in) {
				found = append(found, in)
			}
		}
		// Peripherals of one name are searched together, whatever their letter case.
		if found != nil && found[0].kind() == kindPeripheral {
			return slices.DeleteFunc(slices.Clone(candidates), func(in *instance) bool { return !sameName(in.name, word) })
		} else if found != nil {
			return found
		}
	}
	return nil
}

// below finds the registers of some name at any depth, one for each place.
func (s *search) below(scopes []*instance, word string, depth int) (found []*instance) {
	seen := map[string]bool{}
	for _, scope := range scopes {
		if scope.kind() == kindRegister || depth == maxDepth || s.exhausted() {
			continue
		}
		children := s.children(scope)
		for _, in := range append(matching(children, word), s.below(children, word, depth+1)...) {
			if key := strings.ToLower(in.path()); in.kind() == kindRegister && !seen[key] {
				found, seen[key] = append(found, in), true
			}
		}
	}
	return found
}

// readable narrows a register to the fields that were asked for, and can be read.
func (s *search) readable(in *instance, rest []string) (Register, error) {
	r, err := s.register(in)
	if err != nil {
		return Register{}, err
	}
	asked, writeOnly := r.Name, in.writeOnly()
	if len(rest) > 0 {
		word := strings.TrimSpace(strings.Join(rest, "."))
		i := slices.IndexFunc(r.fields, func(f field) bool { return f.name == word })
		if i < 0 {
			i = slices.IndexFunc(r.fields, func(f field) bool { return sameName(f.name, word) })
		}
		if i < 0 {
			return Register{}, unknown(s.children(in), word, r.Name+" has no field")
		}
		asked, r.fields = asked+"."+r.fields[i].name, r.fields[i:i+1]
	}
	if len(r.fields) > 0 {
		r.fields = slices.DeleteFunc(r.fields, func(f field) bool { return f.writeOnly })
		writeOnly = len(r.fields) == 0
	}
	if writeOnly {
		return Register{}, fault("read the register that shows its effect", "%s is write-only, so a read would mean nothing", asked)
	}
	return r, nil
}

func (in *instance) ownName() string { return in.name }

func unknown(candidates []*instance, word, lack string) error {
	for _, in := range candidates {
		// One whose dim is at fault has no names, and may be the one that is meant.
		if prefix, _, repeated := strings.Cut(in.name, "%s"); repeated && in.err != nil && strings.HasPrefix(strings.ToLower(word), strings.ToLower(strings.TrimSuffix(prefix, "["))) {
			return in.err
		}
	}
	fix := "there are none"
	if len(candidates) > 0 {
		fix = "there are: " + list(candidates, (*instance).ownName)
	}
	var known []string
	for _, in := range candidates[:min(len(candidates), maxDim)] {
		known = append(known, in.name)
	}
	if nearest := names.Nearest(word, known); nearest != "" {
		fix = fmt.Sprintf("did you mean %q? T%s", nearest, fix[1:])
	}
	return fault(fix, "%s %s", lack, names.Quote(word))
}

// list shows only the ends of a dim.
func list(instances []*instance, nameOf func(*instance) string) string {
	var shown []string
	for i := 0; i < len(instances); i++ {
		if len(shown) == maxListed {
			return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), len(instances)-i)
		}
		first, name := instances[i], nameOf(instances[i])
		for i+1 < len(instances) && instances[i+1].parent == first.parent && instances[i+1].lineage[0] == first.lineage[0] {
			i++
			name = nameOf(first) + " to " + nameOf(instances[i])
		}
		if !slices.Contains(shown, name) {
			shown = append(shown, name)
		}
	}
	return cmp.Or(strings.Join(shown, ", "), "nothing")
}
