package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
)

// bbolt believes its pages: a bad one makes it panic, at times in a goroutine of
// its own, or go round for ever. So its file is walked here first, with plain
// reads, every offset checked, and no page visited twice.

const (
	// A page starts with its id, kind, count of elements and count of further pages.
	pageHeader, elementSize, bucketHeader = 16, 16, 16
	branchPage, leafPage, freelistPage    = 0x01, 0x02, 0x10
	noFreelist                            = math.MaxUint64
	maxDepth                              = 100
)

// walk is one pass over the pages of one commit.
type walk struct {
	file io.ReaderAt
	header
	// brief leaves out most leaves. Damage there is a panic that can be caught.
	brief   bool
	claimed []bool
	records int
	meta    map[string]string // the values of metaBucket
	// levels has the buffers of each depth, so that a walk makes no garbage.
	levels []*level
}

type level struct {
	page     []byte
	elements []element
}

func (w *walk) level(depth int) *level {
	for len(w.levels) <= depth {
		w.levels = append(w.levels, &level{})
	}
	return w.levels[depth]
}

func walkPages(file io.ReaderAt, size int64, h header, brief bool) (*walk, error) {
	if size < h.size() {
		return nil, fmt.Errorf("it ends after %d of its %d bytes", size, h.size())
	}
	w := &walk{file: file, header: h, brief: brief && h.freelist != noFreelist, claimed: make([]bool, h.pages), meta: map[string]string{}}
	if err := w.tree(h.root, place{}); err != nil || h.freelist == noFreelist {
		return w, err
	}
	if err := w.freePages(); err != nil || w.brief {
		return w, err
	}
	if lost := slices.Index(w.claimed[2:], false); lost >= 0 {
		return w, fmt.Errorf("page %d is neither used nor free", lost+2)
	}
	return w, nil
}

func (w *walk) claim(id uint64) error {
	switch {
	case id < 2 || id >= w.pages:
		return fmt.Errorf("it points to page %d, and has %d", id, w.pages)
	case w.claimed[id]:
		return fmt.Errorf("page %d is used twice", id)
	}
	w.claimed[id] = true
	return nil
}

// read returns a page with those that continue it, in buffer if that has room.
func (w *walk) read(id uint64, buffer []byte) ([]byte, error) {
	if err := w.claim(id); err != nil {
		return nil, err
	}
	page := slices.Grow(buffer[:0], int(w.pageSize))[:w.pageSize]
	if _, err := w.file.ReadAt(page, int64(id*w.pageSize)); err != nil {
		return nil, fmt.Errorf("page %d cannot be read: %w", id, err)
	}
	if u64(page) != id {
		return nil, fmt.Errorf("page %d has been overwritten", id)
	}
	more := u32(page[12:])
	for i := range more {
		if err := w.claim(id + 1 + i); err != nil {
			return nil, err
		}
	}
	if more == 0 {
		return page, nil
	}
	page = append(page, make([]byte, more*w.pageSize)...)
	if _, err := w.file.ReadAt(page[w.pageSize:], int64((id+1)*w.pageSize)); err != nil {
		return nil, fmt.Errorf("page %d cannot be read: %w", id, err)
	}
	return page, nil
}

func (w *walk) freePages() error {
	page, err := w.read(w.freelist, nil)
	if err != nil {
		return err
	}
	count, ids := u16(page[10:]), page[pageHeader:]
	if count == math.MaxUint16 {
		count, ids = u64(ids), ids[8:]
	}
	if u16(page[8:]) != freelistPage || count > uint64(len(ids)/8) {
		return fmt.Errorf("page %d is not a list of free pages", w.freelist)
	}
	for i := range count {
		if err := w.claim(u64(ids[8*i:])); err != nil {
			return err
		}
	}
	return nil
}

// place is where a page hangs: its keys start at first and stay below limit.
type place struct {
	bucket       string // "" in the list of buckets
	first, limit []byte
	depth        int
	// leafDepth is that of all the bucket's leaves, once a brief walk has met one.
	leafDepth *int
}

type element struct {
	key, value []byte
	child      uint64
	isBucket   bool
}

func (w *walk) tree(id uint64, at place) (err error) {
	if at.leafDepth != nil && *at.leafDepth == at.depth {
		return w.claim(id)
	}
	level := w.level(at.depth)
	if level.page, err = w.read(id, level.page); err != nil {
		return err
	}
	elements, isLeaf, err := w.parse(level.page, at)
	if err != nil {
		return fmt.Errorf("page %d %w", id, err)
	}
	if isLeaf {
		if at.leafDepth != nil {
			*at.leafDepth = at.depth
		}
		return w.leaf(elements, at)
	}
	for i, e := range elements {
		below := at
		if below.first, below.depth = e.key, at.depth+1; i+1 < len(elements) {
			below.limit = elements[i+1].key
		}
		if err := w.tree(e.child, below); err != nil {
			return err
		}
	}
	return nil
}

func (w *walk) parse(page []byte, at place) (elements []element, isLeaf bool, err error) {
	if len(page) < pageHeader || at.depth > maxDepth {
		return nil, false, errors.New("is misplaced")
	}
	kind, count := u16(page[8:]), u16(page[10:])
	next := pageHeader + count*elementSize // keys and values follow with no gaps
	if isLeaf = kind == leafPage; !isLeaf && (kind != branchPage || count == 0) || next > uint64(len(page)) {
		return nil, false, errors.New("has a bad header")
	}
	level := w.level(at.depth)
	level.elements = append(level.elements[:0], make([]element, count)...)
	elements = level.elements
	for i := range elements {
		e, start := &elements[i], uint64(pageHeader+i*elementSize)
		fields := page[start:]
		flags, offset, keySize, valueSize := u32(fields), u32(fields[4:]), u32(fields[8:]), u32(fields[12:])
		if !isLeaf {
			flags, offset, keySize, valueSize, e.child = 0, u32(fields), u32(fields[4:]), 0, u64(fields[8:])
		}
		if flags > 1 || start+offset != next || keySize == 0 || next+keySize+valueSize > uint64(len(page)) {
			return nil, false, errors.New("has a record out of place")
		}
		e.key, e.value, e.isBucket = page[next:][:keySize], page[next+keySize:][:valueSize], flags == 1
		next += keySize + valueSize
		if i == 0 && at.first != nil && !bytes.Equal(e.key, at.first) || i > 0 && bytes.Compare(elements[i-1].key, e.key) >= 0 ||
			at.limit != nil && bytes.Compare(e.key, at.limit) >= 0 {
			return nil, false, errors.New("has keys out of order")
		}
	}
	if count == 0 && at.first != nil {
		return nil, false, errors.New("has lost its records")
	}
	return elements, isLeaf, nil
}

func (w *walk) leaf(elements []element, at place) error {
	for _, e := range elements {
		switch {
		case e.isBucket:
			if err := w.bucket(e.value, place{bucket: joinBucket(at.bucket, e.key), depth: at.depth + 1}); err != nil {
				return err
			}
			continue
		case at.bucket == "":
			return fmt.Errorf("%q is not a bucket", e.key)
		case at.bucket == metaBucket:
			w.meta[string(e.key)] = string(e.value)
		case IsBrokenJSON(e.value) && !strings.HasSuffix(at.bucket, blobSuffix):
			return fmt.Errorf("the record %q in %s is garbled", e.key, at.bucket)
		}
		w.records++
	}
	return nil
}

func joinBucket(parent string, name []byte) string {
	if parent == "" {
		return string(name)
	}
	return parent + "/" + string(name)
}

func (w *walk) bucket(value []byte, at place) error {
	if len(value) < bucketHeader {
		return fmt.Errorf("the bucket %q is cut short", at.bucket)
	}
	if root := u64(value); root != 0 {
		if w.brief && at.bucket != metaBucket {
			at.leafDepth = new(int)
		}
		return w.tree(root, at)
	}
	// A small bucket's one page is inside its value.
	elements, isLeaf, err := w.parse(value[bucketHeader:], at)
	if err != nil || !isLeaf || u64(value[bucketHeader:]) != 0 {
		return fmt.Errorf("the bucket %q is garbled", at.bucket)
	}
	return w.leaf(elements, at)
}

// IsBrokenJSON reports whether a stored value would count as damage. It stands in for the
// checksum that values lack. A short value may be a hash or a number that starts like JSON by chance.
func IsBrokenJSON(value []byte) bool {
	const longestHash = 32
	if len(value) <= longestHash || !bytes.HasPrefix(value, []byte(`{"`)) && !bytes.HasPrefix(value, []byte(`[{"`)) || json.Valid(value) {
		return false
	}
	// A record can nest a caller's value deeper than package json reads. That costs only the record.
	return !strings.Contains(json.Unmarshal(value, new(any)).Error(), "exceeded max depth")
}
