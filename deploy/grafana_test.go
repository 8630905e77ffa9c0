package deploy

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ringtoll/ringtoll/internal/testenv"
)

// startPrometheus returns the address of one that scrapes the exporters several times a second.
func startPrometheus(t *testing.T, exporters ...string) (address string) {
	dir := t.TempDir()
	config := fmt.Sprintf("scrape_configs: [{job_name: ringtoll, scrape_interval: 300ms, static_configs: [{targets: %s}]}]", must(json.Marshal(exporters)))
	check(os.WriteFile(filepath.Join(dir, "config.yml"), []byte(config), 0o644))
	server := exec.Command(testenv.Program(t, "prometheus", "prometheus"),
		"--config.file=config.yml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0", "--scrape.discovery-reload-interval=100ms")
	log := must(os.Create(filepath.Join(dir, "log")))
	defer log.Close()
	server.Dir, server.Stderr = dir, log
	testenv.Start(t, server)
	listening := regexp.MustCompile(`"Listening on" address=(127\.0\.0\.1:\d+)\n`)
	testenv.Eventually(t, "Prometheus listens", func() bool {
		match := listening.FindSubmatch(must(os.ReadFile(log.Name())))
		if match != nil {
			address = string(match[1])
		}
		return match != nil
	})
	return address
}

// Each query must give a figure above zero, with the labels that its legend shows.
func TestDashboardAgainstPrometheus(t *testing.T) {
	ringtoll := ringtollInside(t)
	service := inUnit(t, "patient.service", "converse")
	testenv.Start(t, service)
	neighbour := workerInAPod(t)
	host := serve(t, exec.Command(ringtoll, "export", "--host", "--listen", "0"))
	single := serve(t, exec.Command(ringtoll, "export", "-p", fmt.Sprint(service.Process.Pid), "--listen", "0"))
	prometheus := startPrometheus(t, host, single)

	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	check(json.Unmarshal(must(os.ReadFile("grafana/ringtoll.json")), &dashboard))
	variables := strings.NewReplacer("$instance", ".+", "$__rate_interval", "1m")
	queries := 0
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries++
			var answer struct {
				Error string
				Data  struct {
					Result []struct{ Metric map[string]string }
				}
			}
			testenv.Eventually(t, "there is a figure for "+panel.Title, func() bool {
				neighbour.call(1)
				_, body := get(prometheus, "/api/v1/query?query="+url.QueryEscape("("+variables.Replace(target.Expr)+") > 0"))
				if _ = json.Unmarshal([]byte(body), &answer); answer.Error != "" { // it is text until Prometheus is ready
					t.Fatalf("%s: %s", panel.Title, answer.Error)
				}
				return len(answer.Data.Result) > 0
			})
			for _, label := range regexp.MustCompile(`{{(\w+)}}`).FindAllStringSubmatch(target.LegendFormat, -1) {
				if answer.Data.Result[0].Metric[label[1]] == "" {
					t.Errorf("%s: no %s in %v", panel.Title, label[1], answer.Data.Result[0].Metric)
				}
			}
		}
	}
	if queries == 0 {
		t.Error("the dashboard has no queries")
	}
}
