package assess

import (
	"io"
	"testing"

	"github.com/incrementalize/incrementalize/internal/project"
	"github.com/incrementalize/incrementalize/internal/sql/dialect"
	"github.com/incrementalize/incrementalize/manifest"
)

func TestADryRunMasksWhatJinjaWrote(t *testing.T) {
	t.Parallel()
	node := &manifest.Node{
		RawCode:      "select md5('own' || '{{ env_var('SALT') }}'), 2 * {{ env_var('SEED') }} -- {{ env_var('SALT') }}\nfrom t",
		CompiledCode: "select md5('own' || 'pepper'), 2 * 4111 -- pepper\nfrom t",
	}
	p := &Prober{project: &project.Project{Dialect: dialect.DuckDB}}
	if got := p.probedSQL(node); got != node.CompiledCode {
		t.Errorf("a real probe would run %q", got)
	}
	p.DryRun = io.Discard
	if got, want := p.probedSQL(node), "select md5('own' || '*****'), 2 * '*****'\nfrom t"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
