package kubernetes

import (
	"context"
	"fmt"
	"io"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure/tenure/activities/provider"
)

// Logs returns those of the containers that have started in a version's pods, in all its pools. The version needs its Place.
func (p *Provider) Logs(ctx context.Context, v provider.Version) (logs []provider.Log, _ error) {
	states, err := p.statesIn(ctx, v.Place, v.Owner)
	for _, s := range states {
		if s.version.BuildID != v.BuildID {
			continue
		}
		for i := range s.pods {
			logs = append(logs, p.logsOf(&s.pods[i])...)
		}
	}
	return logs, err
}

func (p *Provider) logsOf(pod *corev1.Pod) (logs []provider.Log) {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if status.State.Waiting != nil && status.LastTerminationState.Terminated == nil {
			continue
		}
		log := provider.Log{Worker: pod.Name, ID: fmt.Sprint(pod.UID, "/", status.Name, "/", status.RestartCount)}
		if len(containers(&pod.Spec)) > 1 {
			log.Worker += "/" + status.Name
		}
		log.Open = func(ctx context.Context, lines int64, follow bool) (io.ReadCloser, error) {
			opts := &corev1.PodLogOptions{Container: status.Name, Follow: follow}
			if lines >= 0 {
				opts.TailLines = &lines
			}
			return p.core.Pods(pod.Namespace).GetLogs(pod.Name, opts).Stream(ctx)
		}
		logs = append(logs, log)
	}
	return logs
}
