//go:build python

package checkserver

import "testing"

func TestPythonServerPasses(t *testing.T) {
	t.Chdir("../..")
	out, err := run(t, []string{"python3", "examples/python-server/server.py"}, Options{Timeout: generous})
	mustPassEveryStep(t, out, err)
	mustSay(t, out, "as an absolute path", `^ok +result +\{"winner":null\}`)
}
