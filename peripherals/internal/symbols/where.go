package symbols

import (
	"cmp"
	"debug/dwarf"
	"slices"
)

// Location is a place in the source. What the file does not tell is empty.
type Location struct {
	Function string `json:"function,omitempty"`
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
}

// Where gives the source of the instruction at pc: the innermost function first,
// and then each that it was inlined into. It is empty where the program has no code.
// Files and lines need DWARF.
func (f *File) Where(pc uint32) (chain []Location) {
	if s, _ := f.sectionAt(pc); !s.code {
		return nil
	}
	if f.debug != nil {
		chain = f.debug.where(pc)
	}
	if name := f.functionAt(pc); chain == nil && name != "" {
		return []Location{{Function: name}}
	} else if chain != nil {
		outermost := &chain[len(chain)-1]
		outermost.Function = cmp.Or(outermost.Function, name)
	}
	return chain
}

func (f *File) functionAt(pc uint32) string {
	for _, s := range f.functions {
		if pc-s.address < max(s.size, 1) {
			return cmp.Or(sourceName(s.linkName), s.linkName)
		}
	}
	return ""
}

func (d *debugInfo) where(pc uint32) (chain []Location) {
	var table *lineTable
	var next Location
	for _, b := range slices.Backward(d.bodies) {
		if pc < b.start || pc >= b.end {
			continue
		}
		if table == nil {
			table = d.lineTable(d.unitOf(b.entry).lines)
			if r, ok := table.find(pc); ok {
				next = Location{File: table.file(int64(r.file)), Line: int(r.line)}
			}
		}
		origins := d.origins(b.entry)
		next.Function = d.fullName(origins, new(int))
		if chain = append(chain, next); origins[0].Tag != dwarf.TagInlinedSubroutine || len(chain) == maxDepth {
			break
		}
		next = Location{File: table.file(number(origins[0], dwarf.AttrCallFile, -1)), Line: int(number(origins[0], dwarf.AttrCallLine, 0))}
	}
	return chain
}
