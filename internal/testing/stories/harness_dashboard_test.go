//go:build browser || benchmark

package stories

import "strings"

// startDashboard has it reach Temporal through a proxy of its own.
func (s *story) startDashboard() (p *program, url string, through *proxy) {
	through = startProxy(s.t, s.address)
	p = s.startTenure("dashboard", "--address", through.address, "--listen", "127.0.0.1:0", "--ui-url", "http://127.0.0.1:8233", "--identity", person)
	s.t.Cleanup(p.kill)
	s.await("its address", func() error { return expect(strings.HasSuffix(p.stdout.String(), "/\n"), "it says %s", &p.stderr) })
	return p, strings.TrimSpace(p.stdout.String()), through
}
