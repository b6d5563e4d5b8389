package symbols

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
)

// variable is one that has a fixed place.
type variable struct {
	// name has its scopes, as in "garden::level" and "loop::calls".
	name, linkName, file string
	// address is the linker's. size is 0 for one that the symbol table lacks.
	address, size uint32
	typ           func() *dataType // nil with no debugging information
}

// merge joins what the symbol table and the debugging information say of each variable.
func (f *File) merge(objects []symbol, described []variable) {
	type key struct {
		address uint32
		name    string
	}
	addresses := map[string]uint32{}
	for _, object := range objects {
		if _, taken := addresses[object.linkName]; !taken || object.file == "" {
			addresses[object.linkName] = object.address
		}
	}
	places := map[key]int{}
	add := func(v variable) *variable {
		k := key{v.address, lastName(v.name)}
		if _, used := f.sectionAt(v.address); !used || k.name == "" {
			return &v // the linker dropped it
		}
		if _, seen := places[k]; !seen {
			places[k], f.variables = len(f.variables), append(f.variables, v)
		}
		return &f.variables[places[k]]
	}
	for _, v := range described {
		if v.address = cmp.Or(v.address, addresses[v.linkName]); v.address != 0 {
			add(v)
		}
	}
	for _, object := range objects {
		name := sourceName(object.linkName)
		v := add(variable{name: name, file: object.file, address: object.address})
		// After link-time optimisation only the symbol has the right scopes.
		if v.size = object.size; strings.Contains(name, "::") {
			v.name = name
		}
	}
}

func baseName(path string) string { return path[strings.LastIndexAny(path, `/\`)+1:] }

// find takes a name with as many of its scopes as it needs, and its file before them.
func (f *File) find(e expression) (variable, error) {
	var exact, partial []variable
	for _, v := range f.variables {
		switch {
		case e.at != 0 && e.at != v.address || lastName(v.name) != lastName(e.name):
		case v.name == e.name:
			exact = append(exact, v)
		case v.answersTo(e.name):
			partial = append(partial, v)
		}
	}
	if exact == nil {
		exact = partial
	}
	switch len(exact) {
	case 0:
		return variable{}, f.unknown(e.name)
	case 1:
		return exact[0], nil
	}
	return variable{}, fault("use one of: "+strings.Join(distinguish(exact), ", "), "%d variables are named %s", len(exact), names.Quote(e.name))
}

func (v variable) answersTo(name string) bool {
	name = strings.TrimPrefix(name, baseName(v.file)+"::")
	return strings.HasSuffix("::"+v.name, "::"+name)
}

// distinguish gives each the shortest spelling that no other has.
func distinguish(rivals []variable) (spellings []string) {
	for _, v := range rivals[:min(len(rivals), 10)] {
		spelling := fmt.Sprintf("%s@%#x", v.name, v.address)
		for _, shorter := range []string{baseName(v.file) + "::" + v.name, v.name} {
			_, unreadable := parseExpression(shorter)
			shared := slices.ContainsFunc(rivals, func(other variable) bool { return other.address != v.address && other.answersTo(shorter) })
			if !shared && unreadable == nil && !strings.HasPrefix(shorter, "::") {
				spelling = shorter
			}
		}
		spellings = append(spellings, spelling)
	}
	return spellings
}

func (f *File) unknown(name string) error {
	err := fault("only a global or static variable has a fixed place; declare it volatile if the compiler drops it",
		"the program has no variable %s", names.Quote(name))
	var known []string
	for _, v := range f.variables {
		last := lastName(v.name)
		known = append(known, last[:min(len(last), names.MaxLength)])
	}
	nearest := names.Nearest(lastName(name), known)
	switch {
	case len(known) == 0 && len(f.functions) == 0:
		err.Fix = "the ELF file has no symbols; give it as it was before it was stripped"
	case slices.ContainsFunc(f.functions, func(s symbol) bool { return sourceName(s.linkName) == name }):
		err.Cause = names.Quote(name) + " is a function, and no variable"
	case nearest != "":
		err.Fix = fmt.Sprintf("did you mean %q? Otherwise, %s", f.variables[slices.Index(known, nearest)].name, err.Fix)
	}
	err.Unknown = true
	return err
}

// symbolAt names what is at an address of the linker's, or returns "".
func (f *File) symbolAt(address uint32) string {
	for _, v := range f.variables {
		if offset := address - v.address; offset == 0 {
			return v.name
		} else if offset < v.size {
			return fmt.Sprintf("%s+%d", v.name, offset)
		}
	}
	return ""
}
