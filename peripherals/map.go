package peripherals

import (
	"context"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/history"
	"github.com/edgeclaw/edgeclaw/tools"
)

type memoryMap struct {
	Board string `json:"board"`
	Chip  string `json:"chip,omitempty"`
	// Source says that no figure here was read from the board.
	Source  string      `json:"source"`
	Regions []mapRegion `json:"regions"`
	// Version is the one in the history that FlashUse is of.
	Version  int     `json:"version,omitempty"`
	FlashUse *mapUse `json:"flash_use,omitempty"`
	// RAMUse counts variables, and neither stack nor heap.
	RAMUse *mapUse `json:"ram_use,omitempty"`
	Note   string  `json:"note,omitempty"`
}

type mapRegion struct {
	mapSpan
	Erase []boards.EraseRun `json:"erase_units,omitempty"`
	Parts []mapSpan         `json:"parts,omitempty"`
	Links []mapLink         `json:"links,omitempty"`
}

type mapSpan struct {
	Name  string        `json:"name"`
	Start tools.Address `json:"start"`
	Size  uint32        `json:"size"`
}

// mapLink says whether one link reads a region.
type mapLink struct {
	Link string `json:"link"`
	// Reads is "yes", "no", or "maybe" where only trying tells.
	Reads  string `json:"reads"`
	Resets bool   `json:"resets,omitempty"`
	Why    string `json:"why,omitempty"`
}

type mapUse struct {
	Bytes uint32 `json:"bytes"`
	Of    uint32 `json:"of"`
}

func (s *Set) memoryMapTool() *tools.Tool {
	return tools.New(tools.Spec[boardArgument]{
		Name:        "hardware_memory_map",
		Description: "List a board's memory regions, and how full they are.",
		Risk:        []tools.Class{tools.Read},
		Available:   s.available,
	}, s.memoryMap)
}

func (s *Set) memoryMap(_ context.Context, args boardArgument) (memoryMap, error) {
	m, err := s.find(args.Board)
	if err != nil && args.Board == "" {
		m, _, err = s.findProgrammable("") // the host does not count
	}
	if err != nil {
		return memoryMap{}, err
	}
	board, route := m.Board(), m.route()
	result := memoryMap{Board: m.Name(), Chip: board.Chip.Name, Source: "catalogue", Regions: []mapRegion{}}
	if len(board.Chip.Regions) == 0 {
		result.Note = m.Name() + " has no " + memoryInReach
		return result, nil
	}
	var ram uint32
	for _, region := range board.Chip.Regions {
		entry := mapRegion{mapSpan: mapSpan{region.Name, tools.Address(region.Start), region.Size}, Erase: region.Erase, Links: m.linksTo(region, route)}
		if region.Name == boards.Flash && board.MaxProgram < region.Size {
			entry.Parts = []mapSpan{
				{"program", entry.Start, board.MaxProgram},
				{"bootloader", entry.Start + tools.Address(board.MaxProgram), region.Size - board.MaxProgram},
			}
		}
		if holdsVariables(region) {
			ram += region.Size
		}
		result.Regions = append(result.Regions, entry)
	}
	// The size of a program that was found is only that of what was backed up.
	if firmware := s.currentFirmware(m); firmware != nil && firmware.Outcome != history.Found {
		result.Version, result.FlashUse = firmware.Version, &mapUse{uint32(firmware.Bytes), board.MaxProgram}
	}
	if used, known := s.ramUse(m); known {
		result.RAMUse = &mapUse{used, ram}
	}
	return result, nil
}

func holdsVariables(region boards.Region) bool {
	return region.Name != boards.Flash && region.Name != "eeprom"
}

func (m *member) linksTo(region boards.Region, route Route) (links []mapLink) {
	if _, programmable := m.Peripheral.(Programmable); programmable {
		links = append(links, m.wayTo(region, route))
	}
	if program, inspectable := m.Peripheral.(Inspectable); inspectable {
		link := mapLink{Link: "resident firmware", Reads: "yes"}
		if !program.Answers() {
			link.Reads, link.Why = "maybe", "the program must include it, and has not answered yet"
		}
		links = append(links, link)
	}
	return links
}

func (m *member) wayTo(region boards.Region, route Route) mapLink {
	link := mapLink{Link: "bootloader", Reads: "yes", Resets: route.Resets}
	if m.hasDebugLink() {
		link.Link = "debug link"
	} else if route.Way == "drive" {
		link.Link = "drive"
	}
	switch why := route.Unreadable[region.Name]; {
	case why != "":
		link.Reads, link.Why, link.Resets = "no", why, false
	case route.Way == "stk500v1" && region.Name == "eeprom":
		link.Reads, link.Why = "maybe", "ATmegaBOOT reads it, and Optiboot does not"
	case route.Way == "uart" && holdsVariables(region):
		link.Reads, link.Why = "maybe", "the ROM keeps some RAM to itself, and the program has stopped by then"
	}
	return link
}

func (m *member) hasDebugLink() bool { return is[Debuggable](m) }
