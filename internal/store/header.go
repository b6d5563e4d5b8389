package store

import (
	"encoding/binary"
	"errors"
	"hash/fnv"
	"io"
	"slices"
)

const boltMagic, boltVersion = 0xED0CDAED, 2

func u16(b []byte) uint64 { return uint64(binary.NativeEndian.Uint16(b)) }
func u32(b []byte) uint64 { return uint64(binary.NativeEndian.Uint32(b)) }
func u64(b []byte) uint64 { return binary.NativeEndian.Uint64(b) }

// header is one of the two meta pages, which commits write in turn.
type header struct{ pageSize, root, freelist, pages, commit uint64 }

func (h header) size() int64 { return int64(h.pages * h.pageSize) }

func readHeader(file io.ReaderAt, at uint64) (h header, ok bool) {
	var page [pageHeader + 64]byte
	if _, err := file.ReadAt(page[:], int64(at)); err != nil {
		return h, false
	}
	meta, sum := page[pageHeader:], fnv.New64a()
	sum.Write(meta[:56])
	h = header{pageSize: u32(meta[8:]), root: u64(meta[16:]), freelist: u64(meta[32:]), pages: u64(meta[40:]), commit: u64(meta[48:])}
	return h, u32(meta) == boltMagic && u32(meta[4:]) == boltVersion && u64(meta[56:]) == sum.Sum64() &&
		h.pageSize >= 1<<10 && h.pageSize <= 1<<20 && h.pages < 1<<28 && (at == 0 || at == h.pageSize)
}

// readHeaders returns the whole ones, newest first.
func readHeaders(file io.ReaderAt) (headers []header) {
	if first, ok := readHeader(file, 0); ok {
		headers = append(headers, first)
	}
	for at := uint64(1 << 10); at <= 1<<20; at *= 2 {
		if second, ok := readHeader(file, at); ok {
			if headers = append(headers, second); second.commit > headers[0].commit {
				slices.Reverse(headers)
			}
			break
		}
	}
	return headers
}

var errNoHeader = errors.New("it has no valid header")
