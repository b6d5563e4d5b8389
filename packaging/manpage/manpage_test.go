package main

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

func askCobra(path []string) (string, error) {
	run := func(*cobra.Command, []string) {}
	flash := &cobra.Command{
		Use: "flash [BOARD] FILE", Aliases: []string{"burn"}, Run: run,
		Long: "Flash it.\n\n.hex files work, at 20 °C.", Example: `  edgeclaw board flash --expect '^ok\n'`,
	}
	flash.Flags().StringP("expect", "e", "", "wait for `TEXT`\nor fail")
	board := &cobra.Command{Use: "board", Short: "Boards", Run: run}
	board.AddCommand(flash, &cobra.Command{Use: "secret", Hidden: true, Run: run})
	root := &cobra.Command{Use: "edgeclaw", Short: "Safe hands", Run: run}
	root.PersistentFlags().Bool("json", false, "print JSON")
	root.AddCommand(board)
	var out strings.Builder
	root.SetOut(&out)
	root.SetArgs(append(path[1:len(path):len(path)], "--help"))
	err := root.Execute()
	return out.String(), err
}

func TestThePageFollowsTheCommandTree(t *testing.T) {
	page, err := manual("1.0", "2027-01-02", askCobra)
	testenv.Must(t, err)
	for text, times := range map[string]int{
		`edgeclaw \- Safe hands`:                                 1,
		`.SS "edgeclaw board flash"`:                             1,
		`\fBedgeclaw board flash [BOARD] FILE\fR`:                1,
		".PP\n" + `\&.hex files work, at 20 \[u00B0]C.`:          1,
		"Also called burn.":                                      1,
		`\fB\-e, \-\-expect TEXT\fR` + "\nwait for TEXT or fail": 1,
		`\-\-expect \(aq\(haok\en\(aq`:                           1,
		`\-\-json`:                                               1,
		`\-\-help`:                                               1,
		"secret":                                                 0,
	} {
		if got := strings.Count(page, text); got != times {
			t.Errorf("%q stands %d times, want %d", text, got, times)
		}
	}
}

func TestHelpInAnUnknownFormIsRefused(t *testing.T) {
	for text, want := range map[string]string{"hello": "no usage", "x\nUsage:\n  x\n\nBoard commands:\n  flash\n": "Board commands"} {
		_, err := manual("1.0", "2027-01-02", func([]string) (string, error) { return text, nil })
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

func checkTextStaysText(t *testing.T, text string) {
	command, err := parseHelp(text)
	if err != nil {
		return
	}
	var page roff
	page.command("edgeclaw x", command)
	ours := regexp.MustCompile(`^(\.(SS "edgeclaw x"|PP|TP|br|RS 2|RE)|[^.'][ -~]*|)$`)
	for line := range strings.SplitSeq(page.String(), "\n") {
		if !ours.MatchString(line) {
			t.Fatalf("%q gave the line %q", text, line)
		}
	}
}

func TestTextNeverBecomesARequest(t *testing.T) {
	pieces := []string{"\n", "\n  ", ".so x", "'", `\`, "-x", "é", "\xff", "\r", "\nUsage:\n", "\nFlags:\n", "\nExamples:\n"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var text strings.Builder
		for range 12 {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		checkTextStaysText(t, text.String())
	}
}

func FuzzHelp(f *testing.F) {
	seed, _ := askCobra([]string{"edgeclaw", "board", "flash"})
	f.Add(seed)
	f.Fuzz(checkTextStaysText)
}
