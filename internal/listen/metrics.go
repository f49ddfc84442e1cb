package listen

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/chronoguard/chronoguard/classify"
)

// metrics has no label for the tool: a client chooses that name, and could make any number of series.
func (f *front) metrics() http.Handler {
	calls := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "chronoguard_calls_total", Help: "Tool calls that have ended, by class and by how they ended.",
	}, []string{"class", "outcome"})
	latency := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "chronoguard_call_duration_seconds", Help: "Time from a call's arrival to its end, any hold included.",
		Buckets: prometheus.ExponentialBuckets(0.0005, 4, 10),
	}, []string{"class"})
	sessions := prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "chronoguard_sessions", Help: "Open MCP sessions."}, func() float64 {
		f.mu.Lock()
		defer f.mu.Unlock()
		return float64(len(f.sessions))
	})
	f.guard.Observe = func(class classify.Class, outcome string, took time.Duration) {
		calls.WithLabelValues(string(class), outcome).Inc()
		latency.WithLabelValues(string(class)).Observe(took.Seconds())
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(calls, latency, sessions)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}
