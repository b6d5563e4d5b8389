package history

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/edgeclaw/edgeclaw/boards"
)

// ErrDamaged is an image that no later try will bring back.
var ErrDamaged = errors.New("damaged or missing")

// Image returns a kept image, checked against its hash. "" is the empty one.
func (h *History) Image(hash string) (image boards.Image, err error) {
	if hash == "" {
		return image, nil
	}
	packed, err := h.store.Get(imagePrefix + hash)
	if err != nil {
		return image, err
	}
	if image = unpack(packed); image.Hash() != hash {
		return boards.Image{}, fmt.Errorf("the stored image %.12s is %w", hash, ErrDamaged)
	}
	return image, nil
}

// Find returns a kept image whose hash starts with prefix.
func (h *History) Find(prefix string) (boards.Image, bool) {
	keys, _ := h.store.Sizes(imagePrefix + prefix)
	for key := range keys {
		if image, err := h.Image(key[len(imagePrefix):]); err == nil {
			return image, true
		}
	}
	return boards.Image{}, false
}

// AsImage is how a file is kept: as an image that has it at address 0.
func AsImage(file []byte) boards.Image {
	if len(file) == 0 {
		return boards.Image{}
	}
	return boards.Image{Segments: []boards.Segment{{Data: file}}}
}

// File returns a file that was kept with [AsImage].
func (h *History) File(hash string) ([]byte, error) {
	image, err := h.Image(hash)
	if err != nil || len(image.Segments) == 0 {
		return nil, err
	}
	return image.Segments[0].Data, nil
}

func pack(image boards.Image) []byte {
	var packed bytes.Buffer
	writer, _ := flate.NewWriter(&packed, flate.BestSpeed)
	_, _ = writer.Write(image.Encode())
	writer.Close()
	return packed.Bytes()
}

// unpack leaves it to the hash to notice damage.
func unpack(packed []byte) (image boards.Image) {
	const header = 8
	rest, _ := io.ReadAll(io.LimitReader(flate.NewReader(bytes.NewReader(packed)), 4*boards.MaxImageFile))
	for len(rest) > header {
		size := min(binary.BigEndian.Uint32(rest[4:]), uint32(len(rest)-header))
		image.Segments = append(image.Segments, boards.Segment{Address: binary.BigEndian.Uint32(rest), Data: rest[header:][:size:size]})
		rest = rest[header+size:]
	}
	return image
}

// commit stores one board's records, and drops the images that are no longer
// named or no longer fit.
func (h *History) commit(key string, list Records, images []boards.Image) error {
	sizes, err := h.store.Sizes(imagePrefix)
	if err != nil {
		return err
	}
	changes := map[string][]byte{}
	for _, image := range images {
		// Written even if it is there, which mends one that was damaged.
		if name := imagePrefix + image.Hash(); len(image.Segments) > 0 {
			changes[name] = pack(image)
			sizes[name] = len(changes[name])
		}
	}
	all, err := h.loadAll()
	if err != nil {
		return err
	}
	all[key] = list
	changed := append(h.fitQuota(all, sizes), key)
	for _, key := range changed {
		if changes[key], err = json.Marshal(all[key]); err != nil {
			return err
		}
	}
	used := named(all)
	for name := range sizes {
		if !used[name] {
			changes[name] = nil
		}
	}
	if err := h.store.Commit(changes); err != nil {
		return err
	}
	for _, key := range changed {
		delete(h.unsaved, key)
	}
	return nil
}

func (h *History) loadAll() (map[string]Records, error) {
	keys, err := h.store.Sizes(boardPrefix)
	if err != nil {
		return nil, err
	}
	all := map[string]Records{}
	for key := range keys {
		if all[key], err = h.load(key); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func named(all map[string]Records) map[string]bool {
	used := map[string]bool{}
	for _, list := range all {
		for _, record := range list {
			for _, hash := range []string{record.Written, record.Before, record.ELF} {
				used[imagePrefix+hash] = true
			}
		}
	}
	return used
}

// fitQuota takes the images from the oldest records, and returns whose it took.
// It spares each board's newest record and current version, whatever the quota.
func (h *History) fitQuota(all map[string]Records, sizes map[string]int) (changed []string) {
	for {
		total := 0
		for name := range named(all) {
			total += sizes[name]
		}
		var oldest *Record
		var owner string
		for _, key := range slices.Sorted(maps.Keys(all)) {
			list := all[key]
			current, _ := list.Current()
			i := slices.IndexFunc(list[:max(0, len(list)-1)], func(r Record) bool { return r.Written != "" && r.Version != current.Version })
			if i >= 0 && (oldest == nil || list[i].Time.Before(oldest.Time)) {
				oldest, owner = &list[i], key
			}
		}
		if total <= h.quota || oldest == nil {
			return changed
		}
		oldest.Written, oldest.Before, oldest.ELF = "", "", ""
		if !slices.Contains(changed, owner) {
			changed = append(changed, owner)
		}
	}
}
