package demo

import (
	"context"
	"fmt"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/devserver"
)

// chapter is one part of the story. It begins where the one before it ended.
type chapter struct {
	title string
	play  func(context.Context, *stage) error
}

var story = []chapter{
	{"v1 goes live", goLive},
	{"v2 starts, and takes no traffic", stageV2},
	{"v3 supersedes v2, which is retired", supersedeV2},
	{"v3 is promoted", promoteV3},
	{"v1 stays while a workflow is pinned to it", keepV1},
	{"v1 is retired when that workflow closes", retireV1},
	{"v4 is a bad build, and is withdrawn", withdrawV4},
	{"v5 would break a sleeping workflow, and gets no traffic", refuseV5},
	{"No order was lost", auditTraffic},
}

const (
	backorderID, subscriptionID = "backorder-1", "subscription-1"

	firstPercent, lastPercent = 10, 50
	firstHold                 = 3 * time.Second

	// pinnedSpan is how long v1 is watched: past the time in which a version
	// with no open workflow drains and sits out both delays.
	pinnedSpan = devserver.DrainTime + deleteAfter + time.Second
)

func goLive(ctx context.Context, s *stage) error {
	s.narrator.say("Applying v1.")
	if err := s.apply(ctx, "v1", api.Rollout{}); err != nil {
		return err
	}
	err := s.confirm(ctx, "v1 is current, and its worker is running.", routesOnlyTo("v1"), hasWorkers("v1"), tenureAt("v1", api.ReasonCurrent))
	if err != nil {
		return err
	}

	s.narrator.say("Placing %d orders a second from now on, and one backorder that stays open.", ordersPerSecond)
	s.traffic.start()
	if _, err := s.temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{ID: backorderID, TaskQueue: taskQueue}, backorderWorkflow); err != nil {
		return fmt.Errorf("start %s: %w", backorderID, err)
	}
	if err := s.awaitWorkflow(ctx, backorderID, running, "v1"); err != nil {
		return err
	}
	return s.confirm(ctx, "v1 ships the orders, and the backorder is pinned to it.", shippedBy(0, 1, "v1"))
}

func stageV2(ctx context.Context, s *stage) error {
	s.narrator.say("Applying v2 with the manual strategy. Nobody will promote it.")
	if err := s.apply(ctx, "v2", api.Rollout{Strategy: api.StrategyManual}); err != nil {
		return err
	}
	if _, err := s.await(ctx, hasWorkers("v2"), tenureAt("v2", api.ReasonManual)); err != nil {
		return err
	}
	if _, err := s.sample(ctx, ordersPerSecond, "v1"); err != nil {
		return err
	}
	return s.confirm(ctx, "v2 is Inactive, its worker is running, and every order still goes to v1.",
		recordedAs("v2", inactive), hasWorkers("v2"), routesOnlyTo("v1"))
}

func supersedeV2(ctx context.Context, s *stage) error {
	s.narrator.say("Applying v3: %d%% for %s, then %d%% until approved. Left alone, v2 would stay Inactive for ever.", firstPercent, firstHold, lastPercent)
	err := s.apply(ctx, "v3", api.Rollout{Steps: []api.Step{
		{Percent: firstPercent, Hold: api.Duration(firstHold)},
		{Percent: lastPercent, Approve: true},
	}})
	if err != nil {
		return err
	}
	err = s.confirm(ctx, fmt.Sprintf("v3 held its first step, and now has %d%% of new workflows.", lastPercent),
		routes("v1", "v3", lastPercent), heldEarlierSteps(firstHold), hasWorkers("v3"), tenureAt("v3", api.ReasonApproval))
	if err != nil {
		return err
	}
	// The step lasts until it is approved, so chance cannot keep a build from its turn.
	shares, err := s.sample(ctx, 2*ordersPerSecond, "v1", "v3")
	if err != nil {
		return err
	}
	s.narrator.confirm("both builds ship orders: %s.", shares)
	return s.confirm(ctx, "v2 is gone: no process, no record in Temporal, nothing at the provider.", retired("v2"))
}

func promoteV3(ctx context.Context, s *stage) error {
	s.narrator.say("Approving the step.")
	if err := s.promote(ctx); err != nil {
		return err
	}
	return s.confirm(ctx, "v3 is current, and v1 is Draining.", routesOnlyTo("v3"), recordedAs("v1", draining), tenureAt("v3", api.ReasonCurrent))
}

func keepV1(ctx context.Context, s *stage) error {
	s.narrator.say("Watching v1 for %s. Without the backorder it would drain and be past its delays (%s, %s) by then.", pinnedSpan, scaleDownAfter, deleteAfter)
	if err := s.patience.watch(ctx, s.look, pinnedSpan, all(recordedAs("v1", draining), hasWorkers("v1"))); err != nil {
		return err
	}
	if err := s.awaitWorkflow(ctx, backorderID, running, "v1"); err != nil {
		return err
	}
	if _, err := s.sample(ctx, ordersPerSecond, "v3"); err != nil {
		return err
	}
	s.narrator.confirm("v1 kept its record and its worker throughout, while new orders go to v3.")
	return nil
}

func retireV1(ctx context.Context, s *stage) error {
	s.narrator.say("Telling the backorder to ship.")
	if err := s.temporal.SignalWorkflow(ctx, backorderID, "", shipSignal, nil); err != nil {
		return fmt.Errorf("signal %s: %w", backorderID, err)
	}
	if err := s.awaitWorkflow(ctx, backorderID, completed, "v1"); err != nil {
		return err
	}
	s.narrator.confirm("the backorder completed on v1, where it began.")
	return s.confirm(ctx, "v1 is gone like v2, and only v3 is left.", retired("v1"), retired("v2"), routesOnlyTo("v3"), hasWorkers("v3"))
}

func withdrawV4(ctx context.Context, s *stage) error {
	s.narrator.say("Applying %s, which panics on every order: %d%% for an hour, with no word about health in its spec.", badBuild, lastPercent)
	if err := s.apply(ctx, badBuild, api.Rollout{Steps: []api.Step{{Percent: lastPercent, Hold: api.Duration(time.Hour)}}}); err != nil {
		return err
	}
	v, err := s.await(ctx, tenureAt(badBuild, api.ReasonUnhealthy), routesOnlyTo("v3"), tookTraffic(badBuild))
	if err != nil {
		return err
	}
	s.narrator.confirm("all traffic is back on v3, because %s.", v.tenure.Health.Message)
	return nil
}

func refuseV5(ctx context.Context, s *stage) error {
	s.narrator.say("Starting a subscription. It sleeps for a month, and will wake on whichever build is current.")
	if _, err := s.temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{ID: subscriptionID, TaskQueue: taskQueue}, subscriptionWorkflow); err != nil {
		return fmt.Errorf("start %s: %w", subscriptionID, err)
	}
	if err := s.awaitSubscription(ctx); err != nil {
		return err
	}
	s.narrator.say("Applying %s, whose subscriptions ship before they sleep. It has no test, and its orders would be fine.", breakingBuild)
	if err := s.apply(ctx, breakingBuild, api.Rollout{}); err != nil {
		return err
	}
	v, err := s.await(ctx, tenureAt(breakingBuild, api.ReasonReplayFailed), routesOnlyTo("v3"))
	if err != nil {
		return err
	}
	s.narrator.confirm("all traffic is still on v3, because %s.", v.tenure.Replay.Message)
	return nil
}

func auditTraffic(ctx context.Context, s *stage) error {
	s.traffic.stop()
	v, err := s.await(ctx, everyOrderShipped, shippedBy(0, 1, "v1", "v3"))
	if err != nil {
		return err
	}
	shipped := count(v.orders).shipped
	if err := s.awaitCounts(ctx, shipped); err != nil {
		return err
	}
	s.narrator.confirm("all %d orders completed: %s, and none on v2, v4 or v5. Those that v4 panicked on went on to v3.", len(v.orders), byBuild(shipped))
	return nil
}
