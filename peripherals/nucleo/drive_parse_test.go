package nucleo

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestDriveMountsAreReadFromMountinfo(t *testing.T) {
	const good = "40 22 8:0 / /mnt rw - vfat /dev/sda rw\n"
	sda := []driveMount{{"/dev/sda", "/mnt"}}
	for name, c := range map[string]struct {
		table string
		want  []driveMount
	}{
		"optional fields":       {"40 22 8:0 / /mnt rw shared:1 master:2 - vfat /dev/sda rw", sda},
		"escapes":               {`40 22 8:0 / /a\040-\040b\134040\9 rw - vfat /dev/a\011 rw`, []driveMount{{"/dev/a\t", `/a - b\040\9`}}},
		"a folder bound":        {"41 22 8:0 /sub /srv rw - vfat /dev/sda rw\n" + good, sda},
		"blank and short lines": {"\r\n40 22 - \n" + good, sda},
		"an endless line":       {strings.Repeat("x", 2*driveMaxMountLine) + good + good, sda},
	} {
		if got := parseDriveMounts(strings.NewReader(c.table)); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func FuzzDriveMountPointSurvivesTheKernelsEscapes(f *testing.F) {
	f.Add("media/NODE F401RE\\040\n - ", "40 22 8:0 / /mnt rw - vfat")
	f.Fuzz(func(t *testing.T, name, otherLines string) {
		name = name[:min(len(name), 4096)]
		escaped := strings.NewReplacer(" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`).Replace(name)
		got := parseDriveMounts(strings.NewReader(fmt.Sprintf("%s\n40 22 8:0 / /%s rw - vfat /dev/sda rw\n", otherLines, escaped)))
		if len(got) == 0 || got[len(got)-1] != (driveMount{"/dev/sda", "/" + name}) {
			t.Errorf("got %q", got)
		}
	})
}

func TestDriveCodeIsReadFromMBEDHTM(t *testing.T) {
	for page, want := range map[string]string{
		drivePage("0720"): "0720",
		`window.location.replace("https://os.mbed.com/x?v=2&code=0a41ff");`: "0A41",
		"?code=07":     "",
		"?code=zzzz07": "",
		"barcode=0720": "",
	} {
		if got := parseDriveCode([]byte(page)); got != want {
			t.Errorf("%s gave %q, want %q", page, got, want)
		}
	}
}

func FuzzDriveCodeIsFourDigitsFromThePage(f *testing.F) {
	f.Add(drivePage("0720"))
	f.Add("\xff?CODE=İ0720")
	digits := regexp.MustCompile(`^([0-9A-F]{4})?$`)
	f.Fuzz(func(t *testing.T, page string) {
		if code := parseDriveCode([]byte(page)); !digits.MatchString(code) || !strings.Contains(strings.ToUpper(page), code) {
			t.Errorf("got %q", code)
		}
	})
}
