package render

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/ringtoll/ringtoll/internal/machine/pricelist"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

// A tab is a page in headless Chromium.
type tab struct {
	*testing.T
	ctx context.Context
}

func startBrowser(t *testing.T) context.Context {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testenv.Program(t, "chromium", "chromium")), chromedp.DisableGPU,
		chromedp.WSURLReadTimeout(2*testenv.Patience),
		chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-quic", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND"),
		// Chromium refuses to run its sandbox as root.
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, cancel := context.WithTimeout(context.Background(), 5*testenv.Patience)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	tab{t, ctx}.do(chromedp.EmulateViewport(1200, 900))
	return ctx
}

func (b tab) open(write func(io.Writer) error) {
	b.Helper()
	var page bytes.Buffer
	path := filepath.Join(b.TempDir(), "report.html")
	if err := write(&page); err != nil {
		b.Fatal(err)
	}
	if err := os.WriteFile(path, page.Bytes(), 0o600); err != nil {
		b.Fatal(err)
	}
	b.do(chromedp.Navigate("file://" + path))
}

func (b tab) openProfile(p *profile.Profile) {
	b.Helper()
	b.open(func(w io.Writer) error { return HTML(w, p, Options{}) })
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.Fatal(err)
	}
}

func (b tab) press(keys string) { b.Helper(); b.do(chromedp.KeyEvent(keys)) }

// activate presses Enter on an element.
func (b tab) activate(selector string) {
	b.Helper()
	b.do(chromedp.Evaluate[chromedp.Void](fmt.Sprintf("document.querySelector(%q).focus()", selector)), chromedp.KeyEvent(kb.Enter))
}

// expect waits until a JavaScript expression, as a string, is want.
func (b tab) expect(expression, want string) {
	b.Helper()
	var got string
	defer func() {
		if got != want {
			b.Logf("%s is %q", expression, got)
		}
	}()
	testenv.Eventually(b, fmt.Sprintf("%s is %q", expression, want), func() bool {
		var err error
		got, err = chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
		return err == nil && got == want
	})
}

func (b tab) expectTexts(selector, want string) {
	b.Helper()
	b.expect(fmt.Sprintf("[...document.querySelectorAll(%q)].map(e => e.textContent)", selector), want)
}

func (b tab) expectWidth(frame, percent string) {
	b.Helper()
	b.expect(fmt.Sprintf(`document.querySelector('#flame [title^="%s"]').style.width`, frame), percent)
}

func TestInBrowser(t *testing.T) {
	ctx := startBrowser(t)
	for name, test := range map[string]func(tab){
		"flame graph by keyboard": flameGraphByKeyboard,
		"kinds and weights":       kindsAndWeights,
		"search":                  search,
		"tables and charts":       tablesAndCharts,
		"names stay text":         namesStayText,
		"light and dark":          lightAndDark,
		"price list":              priceList,
		"host":                    hostRankings,
		"busy time":               busyTime,
		"stall timeline":          stallTimelineZooms,
		"perfetto":                perfettoInDevTools,
	} {
		t.Run(name, func(t *testing.T) { test(tab{t, ctx}) })
	}
}

func flameGraphByKeyboard(b tab) {
	b.openProfile(sample())
	b.expectWidth("emit", "80%")
	b.press("/" + kb.Tab + kb.ArrowDown + kb.ArrowDown + kb.ArrowRight)
	b.expectTexts("#flame-detail", "receive src/app.c:30: count 200, toll ~1.2 ms (20%)")
	b.press(kb.Enter)
	b.expectTexts("#flame button", "all,main,receive,wrapper,[read]")
	b.expectWidth("receive", "100%")
	b.press(kb.Escape)
	b.expectWidth("receive", "20%")
}

func kindsAndWeights(b tab) {
	b.openProfile(sample())
	b.expectTexts("#flame-kinds button", "Syscalls,Faults,Interrupts,Switches,Signals")
	b.activate("#by-time")
	b.expectWidth("emit", "88%")
	b.activate("[data-kind=switch]")
	b.expectTexts("#flame-detail", "all: count 20, waiting 1 s (100%)")
	b.openProfile(traced())
	b.expectTexts("#flame-kinds button", "Syscalls")
	b.expectTexts("#kinds td:nth-child(2)", "1,000,100,not seen,not seen,1")
}

func search(b tab) {
	p := sample()
	p.Sites[0].Count = 999_800
	b.openProfile(p)
	b.press("/app.c")
	b.expectTexts("#flame-matches", "matches 100%")
	b.press(":30")
	b.expectTexts("#flame-matches", "matches 0.02%")
	b.expectTexts("#flame .match", "")
	b.press(kb.Enter)
	b.expectTexts("#flame .match", "receive")
}

func tablesAndCharts(b tab) {
	b.openProfile(sample())
	b.expectTexts("#syscalls td:first-child", "write,read")
	// 100 ms is more than 50 µs, though not as text.
	b.activate("#syscalls th:nth-child(6) button")
	b.expectTexts("#syscalls td:nth-child(6)", "100 ms,50 µs")
	b.press(kb.Enter)
	b.expectTexts("#syscalls td:nth-child(6)", "50 µs,100 ms")
	b.expectTexts("#rates rect", "1.4k a second from 0 ns to 500 ms,200 a second from 500 ms to 2 s")
	b.expectTexts("#latency rect", "799 calls from 8.19 µs to 16.4 µs,1 call from 32.8 µs to 65.5 µs")
}

func namesStayText(b tab) {
	const name = `</script><script>window.hit=1</script><img src=x onerror="window.hit=1"><!--`
	b.openProfile(renamed(name))
	b.expectTexts("#threads tr:first-child td:first-child", name)
	b.expectWidth("main", "100%")
	b.activate("[data-kind=interrupt]")
	b.expect(`document.querySelector("#flame button:nth-child(2)").textContent.endsWith("<!--")`, "true")
	b.expect("[window.hit, document.scripts.length, document.images.length, performance.getEntriesByType('resource').length]", ",2,0,0")
}

func lightAndDark(b tab) {
	b.openProfile(sample())
	for scheme, background := range map[string]string{"light": "rgb(255, 255, 255)", "dark": "rgb(20, 23, 28)"} {
		media := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}
		if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, media); err != nil {
			b.Fatal(err)
		}
		b.expect("getComputedStyle(document.body).backgroundColor", background)
	}
}

func priceList(b tab) {
	figure := func(ns float64) pricelist.Figure { return pricelist.Figure{NS: ns, LowNS: ns / 2, HighNS: ns * 2} }
	list := &pricelist.List{Results: []pricelist.Result{
		{Name: "switch", Figure: figure(2000), Curve: []pricelist.Point{
			{Bytes: 1 << 10, Figure: figure(1000)}, {Bytes: 1 << 15, Figure: figure(2000)}, {Bytes: 1 << 20, Figure: figure(4000)},
		}},
		{Name: "<b>call</b>", Figure: figure(90)},
		{Name: "ring", Skipped: "not allowed here"},
	}}
	b.open(func(w io.Writer) error { return PricesHTML(w, list) })
	b.expectTexts("#ladder .ladder > :nth-child(4n + 1)", "<b>call</b>,switch")
	b.expectTexts("#prices td:nth-child(2)", "2 µs,90 ns,skipped")
	b.expect(`document.querySelector("#curves polyline").getAttribute("points").trim()`, "0,12.5 50,25 100,50")
}
