package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/capacity"
	"github.com/tenure/tenure/internal/plan/health"
	"github.com/tenure/tenure/internal/plan/notify"
	"github.com/tenure/tenure/internal/plan/replays"
	"github.com/tenure/tenure/internal/plan/wire"
	"github.com/tenure/tenure/internal/protocol"
)

// The functions here make the input of a job's activity, from the state that the job's decision led to.

func ref(s *wire.State, buildID string) wire.VersionRef {
	return wire.RefTo(buildID, s.Versions[buildID])
}

// priority is urgent for each job that stands between a bad build and losing its traffic.
func priority(s *wire.State, job *wire.Job) wire.Priority {
	endsRamp := job.Kind == wire.SetRamp && job.BuildID == ""
	awaitsPropagation := job.Kind == wire.ReadRouting && job.PollFor > 0
	return wire.Priority{Urgent: endsRamp || leavesBadBuild(&s.Rollout) && !awaitsPropagation}
}

// DeploymentRequest returns the input of ReadRouting, CountOpenWorkflows,
// CreateDeployment and DeleteDeployment.
func DeploymentRequest(s *wire.State, job *wire.Job) wire.DeploymentRequest {
	req := wire.DeploymentRequest{Priority: priority(s, job), Deployment: s.Name, PollFor: job.PollFor}
	if job.Kind == wire.CountOpenWorkflows {
		req.Scope = s.Deletion.Scope
	}
	return req
}

// RoutingRequest returns the input of SetRamp, SetCurrent, SetManager and FenceRouting.
func RoutingRequest(s *wire.State, job *wire.Job) wire.RoutingRequest {
	identity := protocol.Identity
	if job.Kind == wire.FenceRouting {
		// Temporal drops a write that changes nothing and comes from the last
		// writer, and only a write that it takes moves the token.
		identity = fmt.Sprintf("%s%d", wire.FencePrefix, job.ID)
	}
	return wire.RoutingRequest{
		Deployment: s.Name, BuildID: job.BuildID, Percent: job.Percent, Manager: job.Manager,
		IgnoreMissingQueues: len(job.Dropped) > 0, Token: s.View.Token, Identity: identity, Priority: priority(s, job),
	}
}

// AwaitRequest returns the input of AwaitWorkers.
func AwaitRequest(s *wire.State, job *wire.Job) wire.AwaitRequest {
	req := wire.AwaitRequest{
		Deployment: s.Name, Version: ref(s, job.BuildID), Needs: job.Needs,
		Known: job.Known, PollFor: job.PollFor, Priority: priority(s, job),
	}
	// With no current build the steps are skipped, which no refusal would undo.
	if rollout := s.Jobs[wire.LaneRollout]; rollout != nil && rollout.ID == job.ID && job.BuildID != "" && s.View.Current != "" {
		req.View = s.View
	}
	return req
}

// LookRequest returns the input of ValidateProvider and CountPinnedWorkflows.
func LookRequest(s *wire.State, job *wire.Job) wire.LookRequest {
	req := wire.LookRequest{Deployment: s.Name, Places: places(s), Count: job.Count, Marker: s.Marker.IsAwaited()}
	if s.Deletion.CountsOpenWork() {
		req.Deletion = new(s.Deletion.Scope)
	}
	for _, buildID := range job.Count {
		if s.Versions[buildID].Stage < wire.StageRemoved {
			req.Confirm = append(req.Confirm, buildID)
		}
		if needsCloserLook(s.Versions[buildID], job) && !s.Deletion.Forced() {
			req.Inspect = append(req.Inspect, buildID)
		}
	}
	for _, v := range s.SortedVersions() {
		// A probe asks for the work on a sleeping version even where it does not count that version.
		if !v.Retirement.Begun || slices.Contains(job.Count, v.BuildID) || job.Kind == wire.ValidateProvider && v.Stage == wire.StageUp {
			req.Loads = append(req.Loads, capacity.Requests(v, wire.Policy(s.Spec).Scale, job.Started)...)
		}
	}
	if job.Kind == wire.ValidateProvider {
		req.Validate, req.Serving, req.Probation = validations(s), servingRequest(s), probationRequest(s, job.Started)
		if req.ReadNote, req.WriteNote = s.Builds.Unread, noteToWrite(s); req.WriteNote != nil {
			req.WriteNote.Note.Serial = job.ID
		}
	}
	return req
}

// probationRequest returns nil unless the workflow waits for news of a probation.
func probationRequest(s *wire.State, now time.Time) *wire.HealthRequest {
	if s.Health.ProbationUntil.IsZero() || s.Rollout.Stage != wire.RolloutReady {
		return nil
	}
	return new(health.Request(s, now))
}

func places(s *wire.State) []wire.Place {
	all := slices.Clone(s.Builds.Places)
	for _, v := range s.SortedVersions() {
		if place := (wire.Place{Provider: v.Provider, Name: v.Place}); v.Place != "" && !v.NeverCreated && !slices.Contains(all, place) {
			all = append(all, place)
		}
	}
	return all
}

func validations(s *wire.State) (all []wire.Validation) {
	for _, v := range s.SortedVersions() {
		switch {
		case v.LacksRoom() && v.BuildID == s.Rollout.Target && s.Headline.Reason == api.ReasonVersionLimit:
			// It has no compute to validate, and the rollout already says why.
		case v.Stage == wire.StageUp && v.Runs:
			all = append(all, wire.Validation{Version: ref(s, v.BuildID)})
		case v.Stage == wire.StageUp && len(v.Queues) > 0:
			all = append(all, wire.Validation{Version: ref(s, v.BuildID), Queues: v.Queues})
		}
	}
	return all
}

// servingRequest returns nil if there is no current build to judge yet.
func servingRequest(s *wire.State) *wire.ServingRequest {
	v := s.Versions[s.Serving.BuildID]
	if v == nil || s.Serving.State == wire.ServingUnchecked {
		return nil
	}
	// Until its provider has shown that workers are wanted, the compute may turn out to be on demand.
	mayBeZero := v.OnDemand || v.Elastic || v.Runs && v.Workers.Desired == 0 || v.HasPoolThatSleeps()
	req := &wire.ServingRequest{
		BuildID: v.BuildID, Declared: v.DeclaredQueues(), Drop: v.DropTaskQueues, External: !v.Runs, MayBeZero: mayBeZero,
		Down: s.Serving.FaultyParts().Has(wire.PartProviders), SteadyAfter: s.Serving.SteadyAfter(),
	}
	if s.Rollout.Target == v.BuildID {
		req.RampedAt = s.Health.Since
	}
	return req
}

// needsCloserLook reports whether a look that starts with the job could be followed by a
// step that needs the proof that the version is idle. The other looks, which are most, only count.
func needsCloserLook(v *wire.Version, job *wire.Job) bool {
	r := v.Retirement
	delayed := r.Kind == wire.WaitPolicy && (r.LookAt.IsZero() || r.LookAt.After(job.Started))
	return r.Begun && v.Stage <= wire.StageStopped && !delayed
}

// VersionRequest returns the input of a write to one version.
func VersionRequest(s *wire.State, job *wire.Job) wire.VersionRequest {
	v := s.Versions[job.BuildID]
	req := wire.VersionRequest{Deployment: s.Name, Version: ref(s, v.BuildID), Serial: job.ID, Restarts: v.Restarts}
	switch job.Kind {
	case wire.SetComputeProvider:
		req.Settings, req.Warm, req.Fresh = s.Settings.Unpack(v.Settings), v.Warm, v.Fresh
		req.Sizes = map[string]wire.Resize{}
		for _, pool := range v.Pools {
			if pool.Written != (wire.Size{}) {
				req.Sizes[pool.Name] = wire.Resize{Size: pool.Written, Processes: job.Processes[pool.Name]}
			}
		}
		req.Unconfirmed, req.OnTrial = v.Unconfirmed, v.Unconfirmed && v.Trial != nil
		if v.OnDemand && v.Trial != nil {
			req.Previous = s.Settings.Unpack(v.Trial.Old.Settings)
		}
	case wire.ScaleDown:
		if v.OnDemand {
			req.Previous = s.Settings.Unpack(v.Settings)
		}
	case wire.DeleteVersion:
		req.SkipDrainage = s.Deletion.Forced()
	case wire.DiscardBuild:
		req.Version = *cmp.Or(v.Leftover, &req.Version)
	}
	return req
}

// HealthRequest returns the input of CheckHealth.
func HealthRequest(s *wire.State, job *wire.Job) wire.HealthRequest {
	req := health.Request(s, job.Started)
	req.Queries = job.Queries
	return req
}

// ReplayRequest returns the input of Replay and EndReplay.
func ReplayRequest(s *wire.State, job *wire.Job) wire.ReplayRequest {
	req := wire.ReplayRequest{Deployment: s.Name, Serial: job.ID, Left: s.Replays.Left}
	if job.Kind == wire.EndReplay {
		return req
	}
	req.Target, req.Limit = replays.BuildOf(s.Versions[job.BuildID], job.Started), job.PollFor
	req.MaxWorkflows = *s.Spec.Rollout.Replay.WithDefaults().MaxWorkflows
	if current := s.Versions[s.View.Current]; current != nil && current.Runs {
		req.Current = new(replays.BuildOf(current, job.Started))
	}
	return req
}

// RunRequest returns the input of StartCheck, AwaitCheck and EndCheck.
func RunRequest(s *wire.State, job *wire.Job) wire.RunRequest {
	run := s.Runs[slices.IndexFunc(s.Runs, func(r wire.Run) bool { return r.Slot == job.Slot })]
	req := wire.RunRequest{Deployment: s.Name, BuildID: job.BuildID, WorkflowID: run.WorkflowID, PollFor: job.PollFor}
	if job.Kind == wire.StartCheck {
		req.Gate = *wire.WorkflowIn(s.Spec, job.Slot)
		req.TaskQueues = s.Spec.AllTaskQueues() //workflowcheck:ignore It reads the pools from JSON, in the order of their names.
	}
	return req
}

// RescueRequest returns the input of CountStranded and RescueWorkflows.
func RescueRequest(s *wire.State, job *wire.Job) wire.RescueRequest {
	r := s.Rescue
	req := wire.RescueRequest{
		Deployment: s.Name, ID: r.ID, From: r.From, To: r.To, Current: s.View.Current,
		Mode: r.Mode, Query: r.Query, Reason: r.Reason, Since: r.Since,
	}
	if job.Kind == wire.RescueWorkflows {
		req.Workflows = r.Open
		if to := s.Versions[r.To]; to != nil && to.Runs && r.Mode == api.RescueMove && r.NoReplay == "" && *wire.Policy(s.Spec).Rollout.Replay.WithDefaults().Enabled {
			req.Replay, req.Serial = new(replays.BuildOf(to, job.Started)), job.ID
		}
	} else {
		req.Search, req.Page, req.Marker = r.Search, r.Page, s.Marker.IsAwaited()
	}
	return req
}

// NotifyRequest returns the input of Notify.
func NotifyRequest(s *wire.State, job *wire.Job) wire.NotifyRequest {
	return wire.NotifyRequest{Deployment: s.Name, Events: notify.Unsent(s.Events, s.Webhook, job.Started)}
}
