package history

import (
	"cmp"
	"slices"

	"github.com/edgeclaw/edgeclaw/boards"
)

// Previous is the version to go back to when none is named: the last good one
// before the current, so that each rollback steps further back.
func (list Records) Previous() (Record, bool) {
	current, known := list.Current()
	for _, record := range slices.Backward(list) {
		earlier := record.Version < cmp.Or(current.Restores, current.Version) && record.Image != current.Image
		if (record.Outcome == Flashed || record.Outcome == Found) && (earlier || !known) {
			return record, true
		}
	}
	return Record{}, false
}

// Rebuild returns what to write so that the board holds a version again: its
// image, over the undoing of every flash since. Where something came between
// that cannot be undone, it returns the image alone, and exact is false.
func (h *History) Rebuild(list Records, version Record, flash boards.Span) (_ boards.Image, exact bool, err error) {
	own, err := h.Image(version.Written)
	if err != nil {
		return own, false, err
	}
	if version.stale {
		return own, false, nil
	}
	memory, isSet := make([]byte, flash.Size), make([]bool, flash.Size)
	paint := func(where, what boards.Image) {
		for _, segment := range where.Segments {
			if offset := int(segment.Address - flash.Start); flash.Contains(segment.Span()) {
				what.Overlay(segment.Address, memory[offset:][:len(segment.Data)])
				copy(isSet[offset:], slices.Repeat([]bool{true}, len(segment.Data)))
			}
		}
	}
	for _, later := range slices.Backward(list) {
		if later.Version <= version.Version || later.Outcome == RolledBack {
			continue
		}
		written, errWritten := h.Image(later.Written)
		before, errBefore := h.Image(later.Before)
		if !later.BackedUp || later.Before == "" || later.Chip != version.Chip || errWritten != nil || errBefore != nil {
			return own, false, nil
		}
		paint(written, before)
	}
	paint(own, own)
	var image boards.Image
	for start := 0; start < len(memory); {
		end := len(memory)
		if next := slices.Index(isSet[start:], !isSet[start]); next >= 0 {
			end = start + next
		}
		if isSet[start] {
			image.Segments = append(image.Segments, boards.Segment{Address: flash.Start + uint32(start), Data: memory[start:end:end]})
		}
		start = end
	}
	return image, true, nil
}

// Kept lists the hashes of what is kept of the files that were flashed, newest first.
// An ELF file is among them, as [AsImage] has it.
func (list Records) Kept() (hashes []string) {
	for _, record := range slices.Backward(list) {
		for _, hash := range []string{record.Image, record.ELF} {
			if hash != "" && record.Written != "" && record.Outcome != Found && !slices.Contains(hashes, hash) {
				hashes = append(hashes, hash)
			}
		}
	}
	return hashes
}
