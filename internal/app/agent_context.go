package app

import (
	"maps"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/peripherals"
)

const (
	// coreCommands is how many of the boards' own commands a model is shown unasked.
	coreCommands = 2
	// boardBytes bounds what it is told of one board, and describedBoards of how many.
	boardBytes, describedBoards = 360, 8
)

// drivenBoards leaves out the entries that were skipped.
func (a *App) drivenBoards() []config.Board {
	driven := a.boards.Peripherals()
	return slices.DeleteFunc(slices.Clone(a.config.Peripherals.Boards), func(entry config.Board) bool {
		return !slices.ContainsFunc(driven, func(p peripherals.Peripheral) bool { return p.Name() == entry.Name })
	})
}

// coreTools are what most prompts need, the most needed first. The agent leaves out
// those that are switched off, are refused or no longer fit.
func coreTools(boards []config.Board) []agent.CoreTool {
	var core, commands []agent.CoreTool
	add := func(name string, args ...string) {
		if len(boards) > 1 {
			args = append(args, "board")
		}
		core = append(core, agent.CoreTool{Name: name, Args: append([]string{}, args...)})
	}
	for _, board := range boards {
		for _, name := range slices.Sorted(maps.Keys(board.Commands)) {
			commands = append(commands, agent.CoreTool{Name: "command_" + board.Name + "__" + name})
		}
	}
	add("memory_recall", "query", "key")
	add("memory_store")
	add("hardware_values")
	add("hardware_memory_read", "symbol", "region", "address", "length")
	add("hardware_flash", "path", "code", "expect")
	add("serial_read", "wait_seconds")
	add("analog_read")
	add("gpio_read")
	add("gpio_write", "for_ms")
	add("hardware_diagnose")
	add("hardware_board_info")
	core = append(core, commands[:min(len(commands), coreCommands)]...)
	add("file_read")
	add("shell")
	add("file_write")
	if len(boards) == 0 {
		add("glob_search")
		add("hardware_discover")
		add("host_status")
	}
	return core
}

// describeBoards gives the model the names that its user will speak of.
func describeBoards(boards []config.Board) string {
	var text strings.Builder
	for i, board := range boards {
		if i == describedBoards {
			text.WriteString("peripheral_list has more boards.\n")
			break
		}
		var pins []string
		for _, name := range slices.Sorted(maps.Keys(board.Pins)) {
			pins = append(pins, name+"="+board.Pins[name])
		}
		line := "Board " + board.Name + " (" + board.Board + ")" + listed("pins", pins) +
			listed("values", slices.Sorted(maps.Keys(board.Values))) + listed("commands", slices.Sorted(maps.Keys(board.Commands)))
		if len(line) > boardBytes {
			line = line[:strings.LastIndexByte(line[:boardBytes], ' ')] + " and more"
		}
		text.WriteString(line + ".\n")
	}
	return text.String()
}

func listed(what string, items []string) string {
	if len(items) == 0 {
		return ""
	}
	return "; " + what + " " + strings.Join(items, ", ")
}

// toolKeywords are the words that people use for a job, where the tool's own name and
// description lack them.
func toolKeywords() map[string]string {
	return map[string]string{
		"analog_read":            "adc voltage sensor measure",
		"apply_patch":            "diff rename move delete",
		"browse":                 "javascript visit",
		"browser_click":          "button link",
		"browser_navigate":       "website",
		"browser_type":           "form fill",
		"camera_capture":         "photo picture webcam",
		"canvas_present":         "page html report chart",
		"channel_send":           "message notify tell publish mqtt webhook",
		"composio":               "email gmail github slack",
		"content_search":         "grep find text",
		"cron_add":               "every each minute hour hourly day daily night morning week periodically regularly repeat later tomorrow remind timer schedule",
		"cron_list":              "job",
		"cron_remove":            "stop cancel delete job",
		"datasheet_search":       "register pin pinout manual",
		"docker_exec":            "container podman",
		"event_list":             "happened log",
		"file_edit":              "change replace modify fix",
		"file_list":              "ls folder directory",
		"file_write":             "save",
		"git_operations":         "commit history changes branch",
		"glob_search":            "find",
		"gpio_write":             "turn switch on off high low led relay",
		"hardware_capabilities":  "pinout",
		"hardware_diagnose":      "hang hung stuck frozen fault hardfault debug",
		"hardware_discover":      "connected attached port",
		"hardware_flash":         "upload firmware sketch compile install",
		"hardware_flash_history": "version",
		"hardware_memory_map":    "free space layout size",
		"hardware_memory_read":   "dump peek eeprom sram",
		"hardware_memory_write":  "poke",
		"hardware_reset":         "reboot restart",
		"hardware_rollback":      "undo revert restore previous old back",
		"hardware_values":        "sensor temperature humidity",
		"host_status":            "pi cpu uptime hot undervoltage",
		"http_request":           "api rest post",
		"image_analyze":          "picture photo",
		"image_generate":         "draw",
		"location_get":           "where locale",
		"media_describe":         "video audio",
		"memory_forget":          "delete",
		"memory_store":           "remember note",
		"pdf":                    "document manual",
		"process_kill":           "stop terminate",
		"process_list":           "ps running",
		"process_poll":           "output progress",
		"process_start":          "background launch server",
		"process_write":          "stdin",
		"proxy_config":           "socks",
		"pushover":               "notify",
		"pwm_write":              "dim brightness speed fade motor fan",
		"screenshot":             "screen desktop",
		"search_arxiv":           "paper research",
		"search_news":            "headlines",
		"search_wikipedia":       "encyclopedia",
		"serial_read":            "console output log monitor uart",
		"serial_write":           "console type uart",
		"shell":                  "script terminal execute",
		"skill_run":              "script",
		"skills_install":         "add",
		"skills_install_deps":    "dependencies missing",
		"skills_remove":          "uninstall delete",
		"skills_update":          "upgrade reinstall",
		"speech_to_text":         "transcribe recording",
		"system_time":            "date clock today now",
		"task_list":              "todo",
		"task_post":              "add todo chore",
		"text_to_speech":         "say speak aloud",
		"watch_add":              "when whenever alert alarm warn monitor threshold trigger above below exceeds drops rises",
		"watch_remove":           "stop cancel delete",
		"web_fetch":              "url page website download",
		"web_search":             "google internet look up",
		"workflow_run":           "sequence chain",
	}
}
