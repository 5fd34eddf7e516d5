//go:build browser

package stories

import (
	"bytes"
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"
)

// The keys that are no characters, as WebDriver writes them.
const tabKey, enterKey = "\uE004", "\uE007"

// browser is one window of a headless Chromium, driven through WebDriver.
type browser struct {
	*story
	session string
}

func (s *story) openBrowser() *browser {
	chromium, err := exec.LookPath("chromium")
	require.NoError(s.t, err, "install the packages chromium and chromium-driver")
	port, err := freePort()
	require.NoError(s.t, err)
	driver, err := startProgram(s.dir, nil, "chromedriver", "--port="+port)
	require.NoError(s.t, err)
	s.t.Cleanup(driver.kill)
	s.await("the driver", func() error {
		return expect(strings.Contains(driver.stdout.String(), "started successfully"), "it says %s", &driver.stdout)
	})

	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--disable-dev-shm-usage", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	b := &browser{s, "http://127.0.0.1:" + port + "/session"}
	var opened struct{ SessionID string }
	b.call(http.MethodPost, "", map[string]any{"capabilities": map[string]any{"alwaysMatch": map[string]any{
		"goog:chromeOptions": map[string]any{"binary": chromium, "args": args}, "goog:loggingPrefs": map[string]string{"browser": "SEVERE"},
	}}}, &opened)
	b.session += "/" + opened.SessionID
	s.t.Cleanup(func() { b.call(http.MethodDelete, "", struct{}{}, nil) })
	b.useScreen(1200, 900, "light")
	return b
}

func (b *browser) call(method, path string, argument, answer any) {
	b.t.Helper()
	body, err := json.Marshal(argument)
	require.NoError(b.t, err)
	if argument == nil {
		body = nil
	}
	req, err := http.NewRequest(method, b.session+path, bytes.NewReader(body))
	require.NoError(b.t, err)
	resp, err := http.DefaultClient.Do(req)
	require.NoError(b.t, err)
	defer resp.Body.Close() //nolint:errcheck // It was only read.
	var reply struct{ Value json.RawMessage }
	require.NoError(b.t, json.NewDecoder(resp.Body).Decode(&reply))
	require.Equal(b.t, http.StatusOK, resp.StatusCode, "%s", reply.Value)
	if answer != nil {
		require.NoError(b.t, json.Unmarshal(reply.Value, answer))
	}
}

func (b *browser) visit(url string) {
	b.call(http.MethodPost, "/url", map[string]string{"url": url}, nil)
}

func (b *browser) useScreen(width, height int, scheme string) {
	for command, params := range map[string]map[string]any{
		"Emulation.setDeviceMetricsOverride": {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 600},
		"Emulation.setEmulatedMedia":         {"features": []map[string]string{{"name": "prefers-color-scheme", "value": scheme}}},
	} {
		b.call(http.MethodPost, "/goog/cdp/execute", map[string]any{"cmd": command, "params": params}, nil)
	}
}

func (b *browser) evaluate(expression string) (text string) {
	b.t.Helper()
	b.call(http.MethodPost, "/execute/sync", map[string]any{"script": "return String(" + expression + ")", "args": []any{}}, &text)
	return text
}

// awaitText waits, with no reload, until the page shows each of the texts.
func (b *browser) awaitText(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.await(text, func() error {
			shown := b.evaluate("document.readyState == 'complete' && document.body.innerText")
			return expect(strings.Contains(shown, text), "the page shows:\n%s", shown)
		})
	}
}

func (b *browser) press(keys string) {
	var actions []map[string]string
	for _, key := range keys {
		actions = append(actions, map[string]string{"type": "keyDown", "value": string(key)}, map[string]string{"type": "keyUp", "value": string(key)})
	}
	b.call(http.MethodPost, "/actions", map[string]any{"actions": []any{map[string]any{"type": "key", "id": "keyboard", "actions": actions}}}, nil)
}

// choose goes to a link or a button with the Tab key, and presses Enter.
func (b *browser) choose(id string) {
	b.t.Helper()
	b.await("the focus on "+id, func() error {
		if b.evaluate("document.activeElement.id") != id {
			b.press(tabKey)
		}
		return expect(b.evaluate("document.activeElement.id") == id, "it is elsewhere")
	})
	b.press(enterKey)
}

// photograph requires that the page fits its screen. It keeps a picture if TENURE_TEST_SCREENSHOTS names a folder.
func (b *browser) photograph(name string) {
	b.t.Helper()
	require.Equal(b.t, "true", b.evaluate("document.documentElement.scrollWidth <= document.documentElement.clientWidth"), "%s is too wide", name)
	if folder := os.Getenv("TENURE_TEST_SCREENSHOTS"); folder != "" {
		var picture []byte
		b.call(http.MethodGet, "/screenshot", nil, &picture)
		require.NoError(b.t, os.WriteFile(filepath.Join(folder, name+".png"), picture, 0o600))
	}
}

// complaints returns the errors of the page's scripts, and what its policy has blocked.
func (b *browser) complaints() (lines []struct{ Message string }) {
	b.call(http.MethodPost, "/se/log", map[string]string{"type": "browser"}, &lines)
	return lines
}
