package stlink

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const page = `<meta http-equiv="refresh" content="0; url=http://mbed.org/device/?code=07200221AB"/>`

func TestDriveMountsAreReadFromMountinfo(t *testing.T) {
	const good = "40 22 8:0 / /mnt rw - vfat /dev/sda rw\n"
	sda := []mount{{"/dev/sda", "/mnt"}}
	for name, c := range map[string]struct {
		table string
		want  []mount
	}{
		"optional fields":       {"40 22 8:0 / /mnt rw shared:1 master:2 - vfat /dev/sda rw", sda},
		"escapes":               {`40 22 8:0 / /a\040-\040b\134040\9 rw - vfat /dev/a\011 rw`, []mount{{"/dev/a\t", `/a - b\040\9`}}},
		"a folder bound":        {"41 22 8:0 /sub /srv rw - vfat /dev/sda rw\n" + good, sda},
		"blank and short lines": {"\r\n40 22 - \n" + good, sda},
		"an endless line":       {strings.Repeat("x", 2*maxMountLine) + good + good, sda},
	} {
		if got := parseMounts(strings.NewReader(c.table)); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func FuzzDriveMountPointSurvivesTheKernelsEscapes(f *testing.F) {
	f.Add("media/NODE F401RE\\040\n - ", "40 22 8:0 / /mnt rw - vfat")
	f.Fuzz(func(t *testing.T, name, otherLines string) {
		name = name[:min(len(name), 4096)]
		escaped := strings.NewReplacer(" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`).Replace(name)
		got := parseMounts(strings.NewReader(fmt.Sprintf("%s\n40 22 8:0 / /%s rw - vfat /dev/sda rw\n", otherLines, escaped)))
		if len(got) == 0 || got[len(got)-1] != (mount{"/dev/sda", "/" + name}) {
			t.Errorf("got %q", got)
		}
	})
}

func TestDriveCodeIsReadFromMBEDHTM(t *testing.T) {
	for page, want := range map[string]string{
		page: "0720",
		`window.location.replace("https://os.mbed.com/x?v=2&code=0a41ff");`: "0A41",
		"?code=07":     "",
		"?code=zzzz07": "",
		"barcode=0720": "",
	} {
		if got := BoardCode([]byte(page)); got != want {
			t.Errorf("%s gave %q, want %q", page, got, want)
		}
	}
}

func FuzzDriveCodeIsFourDigitsFromThePage(f *testing.F) {
	f.Add(page)
	f.Add("\xff?CODE=İ0720")
	digits := regexp.MustCompile(`^([0-9A-F]{4})?$`)
	f.Fuzz(func(t *testing.T, page string) {
		if code := BoardCode([]byte(page)); !digits.MatchString(code) || !strings.Contains(strings.ToUpper(page), code) {
			t.Errorf("got %q", code)
		}
	})
}
