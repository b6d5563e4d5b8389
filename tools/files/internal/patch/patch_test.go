package patch

import (
	"testing"

	"github.com/edgeclaw/edgeclaw/tools"
)

func FuzzPatchAppliesOrExplains(f *testing.F) {
	for _, patch := range []string{
		"*** Begin Patch\n*** Update File: f\n*** Move to: g\n@@ a\n@@ b\n b\n-c\n+d\n*** End of File\n*** Add File: h\n+x\n*** End Patch",
		"--- a/f\n+++ b/f\n@@ -1,3 +1,2 @@\n a\n b\n-c\n\\ No newline at end of file\n@@ -3,0 +3 @@\n+d\n",
		"diff --git \"a/\\303\" \"b/\\303\"\nold mode 100644\nnew mode 100755\ndiff --git a/f b/g h\nrename from f\nrename to g h\n",
	} {
		f.Add(patch, "a\r\nb\nc")
	}
	f.Fuzz(func(t *testing.T, patch, text string) {
		files, err := Parse(patch)
		for _, file := range files {
			var got string
			if got, err = file.Apply(file.Paths[0], text); err != nil {
				break
			}
			if !file.HasHunks() && got != text || len(got) > len(text)+2*len(patch) {
				t.Errorf("got %q", got)
			}
		}
		if err != nil && tools.AsError(err).Hint == "" {
			t.Errorf("%v has no hint", err)
		}
	})
}
