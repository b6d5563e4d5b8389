package svd

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/sorting"
)

const (
	maxDim = 16384
	// instanceCost is in steps. It holds a search to 250,000 instances, and so bounds its memory.
	instanceCost = 8
)

// instance is an element in one place: under one parent, and with one index.
type instance struct {
	lineage
	parent      *instance
	name, index string
	// shift is how far it lies from the first of its dim, in bytes, or for a field in bits.
	shift uint64
	// err is what is wrong with its description.
	err error
}

func (in *instance) kind() kind { return in.lineage[0].kind }

func (in *instance) path() string {
	if in.parent == nil || in.parent.parent == nil {
		return in.name
	}
	return in.parent.path() + "." + in.name
}

func (in *instance) description() string {
	if in.index == "" {
		return in.get("description")
	}
	return strings.ReplaceAll(in.get("description"), "%s", in.index)
}

// inherited finds the nearest level that gives a property, or else the device.
func (in *instance) inherited(key string) *instance {
	for in.get(key) == "" && in.parent != nil {
		in = in.parent
	}
	return in
}

func (in *instance) writeOnly() bool {
	access := in.inherited("access").get("access")
	return strings.EqualFold(access, "write-only") || strings.EqualFold(access, "writeOnce")
}

func (s *search) children(parent *instance) (children []*instance) {
	for _, e := range s.members(parent.lineage) {
		first := instance{parent: parent, name: e.name()}
		first.lineage, first.err = s.derive(e)
		indexes, step, err := first.dim()
		first.err = cmp.Or(first.err, err)
		if !s.spend(instanceCost * len(indexes)) {
			return nil
		}
		if err != nil {
			children = append(children, &first)
			continue
		}
		for i, index := range indexes {
			next := first
			next.name, next.index, next.shift = strings.Replace(first.name, "%s", index, 1), index, uint64(i)*step
			children = append(children, &next)
		}
	}
	return children
}

// dim gives one empty index for what is not repeated, and at a fault.
func (in *instance) dim() (indexes []string, step uint64, err error) {
	single := []string{""}
	if !strings.Contains(in.name, "%s") {
		return single, 0, nil
	}
	count, countErr := in.number("dim")
	step, err = in.number("dimIncrement")
	if err = cmp.Or(countErr, err); err != nil {
		return single, 0, err
	}
	if count == 0 || count > maxDim || step > math.MaxUint32 {
		return single, 0, in.lineage[0].fault("has a dim outside 1 to %d, or too large an increment", maxDim)
	}
	text := in.get("dimIndex")
	if indexes = parseIndexes(text, count); len(indexes) != int(count) {
		return single, 0, in.lineage[0].fault("has the dimIndex %s, which is not %d names", names.Quote(text), count)
	}
	return indexes, step, nil
}

// parseIndexes reads "3-6", "A-D" and "RX,TX". With no text they count from 0.
func parseIndexes(text string, count uint64) (indexes []string) {
	text = strings.ReplaceAll(cmp.Or(text, "0-"+strconv.FormatUint(count-1, 10)), " ", "")
	from, to, isRange := strings.Cut(text, "-")
	first, firstErr := strconv.ParseUint(from, 10, 32)
	last, lastErr := strconv.ParseUint(to, 10, 32)
	switch {
	case !isRange:
		return strings.SplitN(text, ",", int(count)+1)
	case firstErr == nil && lastErr == nil && last-first+1 == count:
		for i := range count {
			indexes = append(indexes, strconv.FormatUint(first+i, 10))
		}
	case len(from) == 1 && len(to) == 1:
		for letter := rune(from[0]); letter <= rune(to[0]); letter++ {
			indexes = append(indexes, string(letter))
		}
	}
	return indexes
}

func (in *instance) address() (address uint64, err error) {
	for level := in; level.parent != nil; level = level.parent {
		key := "addressOffset"
		if level.kind() == kindPeripheral {
			key = "baseAddress"
		}
		offset, err := level.number(key)
		if err = cmp.Or(level.err, err); err != nil {
			return 0, err
		}
		address += min(offset, 1<<32) + level.shift
	}
	return address, nil
}

func (in *instance) span() (boards.Span, error) {
	address, err := in.address()
	size := uint64(32)
	if level := in.inherited("size"); err == nil && level.get("size") != "" {
		size, err = level.number("size")
	}
	if err != nil {
		return boards.Span{}, err
	}
	if size == 0 || size > 64 {
		return boards.Span{}, in.lineage[0].fault("has %d bits, and a register has 1 to 64", size)
	}
	length := uint64(1) << bits.Len64((size-1)/8)
	if address+length > 1<<32 {
		return boards.Span{}, in.lineage[0].fault("lies beyond 32 bits of address")
	}
	return boards.Span{Start: uint32(address), Size: uint32(length)}, nil
}

// register works out an instance, with all of its fields.
func (s *search) register(in *instance) (Register, error) {
	span, err := in.span()
	if err != nil {
		return Register{}, err
	}
	r := Register{Name: in.path(), Span: span, description: in.description(), ReadEffect: readEffect(in, "it")}
	for _, child := range s.children(in) {
		f, err := s.field(child, 8*uint64(span.Size))
		if err != nil {
			return Register{}, err
		}
		r.fields, r.ReadEffect = append(r.fields, f), cmp.Or(r.ReadEffect, readEffect(child, child.name))
	}
	sorting.SortStable(r.fields, func(a, b field) int { return cmp.Compare(a.low, b.low) })
	for level := in; level != nil; level = level.parent {
		r.source = level.name
	}
	r.fillGaps()
	return r, nil
}

func readEffect(in *instance, subject string) string {
	switch strings.ToLower(in.get("readAction")) {
	case "":
		return ""
	case "clear":
		return "clears " + subject
	case "set":
		return "sets " + subject
	case "modifyexternal":
		return "changes something else in the chip"
	}
	return "changes " + subject
}

func (s *search) field(in *instance, registerBits uint64) (f field, err error) {
	f = field{name: in.name, description: in.description(), writeOnly: in.writeOnly()}
	f.low, f.width, err = position(in.lineage)
	if err = cmp.Or(in.err, err); err != nil {
		return f, err
	}
	if f.low += in.shift; f.low+f.width > registerBits {
		return f, in.lineage[0].fault("does not fit in its register's %d bits", registerBits)
	}
	f.meanings, err = s.meanings(in.lineage)
	return f, err
}

// position lets a derived field give its bits in another way than its base does.
func position(line lineage) (low, width uint64, err error) {
	low, width = math.MaxUint64, 1
	for _, e := range slices.Backward(line) {
		number := func(text string, otherwise uint64) uint64 {
			value, ok := parseNumber(strings.TrimSpace(text))
			if text == "" {
				return otherwise
			} else if !ok {
				err = e.fault("has %s for its bits", names.Quote(text))
			}
			return value
		}
		own := lineage{e}
		msb, lsb := own.get("msb"), own.get("lsb")
		if bitRange := own.get("bitRange"); bitRange != "" {
			msb, lsb, _ = strings.Cut(strings.Trim(bitRange, "[]"), ":")
			lsb = cmp.Or(lsb, msb)
		}
		low = number(cmp.Or(lsb, own.get("bitOffset")), low)
		width = number(own.get("bitWidth"), number(msb, low+width-1)-low+1)
	}
	if err == nil && (low > 63 || width == 0 || width > 64) {
		err = line[0].fault("has no bits between 0 and 63")
	}
	return low, width, err
}

// meanings are those for reading, the most exact first and the default last.
func (s *search) meanings(line lineage) (meanings []meaning, err error) {
	owner := slices.IndexFunc(line, func(e *element) bool { return len(e.children) > 0 })
	if owner < 0 {
		return nil, nil
	}
	for _, e := range line[owner].children {
		set, err := s.derive(e)
		if err != nil {
			return nil, err
		}
		values := set[len(set)-1].children
		if !s.spend(instanceCost*(1+len(values))) || strings.EqualFold(set.get("usage"), "write") {
			continue
		}
		for _, value := range values {
			own := lineage{value}
			m := meaning{name: own.get("name"), description: own.get("description")}
			var ok bool
			if m.value, m.mask, ok = parsePattern(own.get("value")); ok {
				meanings = append(meanings, m)
			} else if isDefault := own.get("isDefault"); isDefault == "1" || strings.EqualFold(isDefault, "true") {
				meanings = append(meanings, meaning{name: m.name, description: m.description})
			}
		}
	}
	sorting.SortStable(meanings, func(a, b meaning) int { return bits.OnesCount64(b.mask) - bits.OnesCount64(a.mask) })
	return meanings, nil
}
