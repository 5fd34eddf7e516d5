package main

import (
	"context"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
)

var (
	change         = flag.String("change", "", "how the workflow Membership differs: see membership")
	key            = flag.Int("key", 0, "encrypt payloads with this `byte`")
	encodeFailures = flag.Bool("encode-failures", false, "put the text of failures into payloads")
	failOnPanic    = flag.Bool("fail-on-panic", false, "fail a workflow in place of its task")
)

func registerMembership(w worker.Worker) {
	if *change != "unknown-type" {
		w.RegisterWorkflowWithOptions(membership, workflow.RegisterOptions{Name: "Membership", VersioningBehavior: workflow.VersioningBehaviorAutoUpgrade})
	}
	w.RegisterWorkflowWithOptions(func(workflow.Context) error { return nil }, workflow.RegisterOptions{Name: "Receipt"})
	w.RegisterActivityWithOptions(bill, activity.RegisterOptions{Name: "Bill"})
}

// membership does one of most things that a history can hold, and then waits to be renewed. The customer
// "stuck" stays in a local activity. The TypeScript worker of the stories has the same workflow.
func membership(ctx workflow.Context, customer string) error {
	ctx = workflow.WithStartToCloseTimeout(ctx, time.Minute)
	ctx = workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{StartToCloseTimeout: time.Hour})
	if *change != "no-update-handler" {
		if err := workflow.SetUpdateHandler(ctx, "rename", func(_ workflow.Context, name string) (string, error) { return name, nil }); err != nil {
			return err
		}
	}
	activityType, amount, pause, child := "Bill", customer, time.Millisecond, "Receipt"
	switch *change {
	case "activity-type":
		activityType = "Invoice"
	case "child":
		child = "Statement"
	case "arguments":
		amount = "twice " + customer
	case "duration":
		pause = time.Hour
	case "panic":
		panic("no plan for " + customer)
	case "exit":
		os.Exit(4)
	}
	steps := []func() error{
		func() error { return workflow.ExecuteLocalActivity(ctx, bill, "").Get(ctx, nil) },
		func() error { return workflow.ExecuteActivity(ctx, activityType, amount).Get(ctx, nil) },
		func() error { return workflow.Sleep(ctx, pause) },
		func() error { return workflow.ExecuteChildWorkflow(ctx, child).Get(ctx, nil) },
	}
	for _, step := range changed(ctx, steps) {
		if err := step(); err != nil {
			return err
		}
	}
	if now, length := workflow.Now(ctx), workflow.GetInfo(ctx).GetCurrentHistoryLength(); strings.HasPrefix(*change, "awaits-") {
		return workflow.Await(ctx, func() bool {
			return workflow.Now(ctx).After(now) || *change == "awaits-length" && workflow.GetInfo(ctx).GetCurrentHistoryLength() > length
		})
	}
	for *change != "early-return" {
		if customer != "stuck" {
			workflow.GetSignalChannel(ctx, "renew").Receive(ctx, nil)
		}
		if err := workflow.ExecuteLocalActivity(ctx, bill, customer).Get(ctx, nil); err != nil {
			return err
		}
	}
	return nil
}

func changed(ctx workflow.Context, steps []func() error) []func() error {
	switch *change {
	case "no-timer":
		return slices.Delete(steps, 2, 3)
	case "added-step":
		return append(steps, steps[1])
	case "added-memo":
		return append(steps, func() error { return workflow.UpsertMemo(ctx, map[string]any{"billed": true}) })
	case "patched":
		if workflow.GetVersion(ctx, "bill twice", workflow.DefaultVersion, 1) == 1 {
			return append(steps, steps[1])
		}
	}
	return steps
}

// bill counts its runs by the bytes of the story's file .billed.
func bill(ctx context.Context, customer string) error {
	file, err := os.OpenFile(filepath.Join(*traces, ".billed"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // nothing is buffered
	_, err = file.WriteString("x")
	if customer == "stuck" && activity.GetInfo(ctx).IsLocalActivity {
		<-ctx.Done()
	}
	return err
}

func withConverters(opts client.Options) client.Options {
	if *key != 0 {
		opts.DataConverter = converter.NewCodecDataConverter(converter.GetDefaultDataConverter(), cipher(*key))
	}
	if *encodeFailures {
		opts.FailureConverter = temporal.NewDefaultFailureConverter(temporal.DefaultFailureConverterOptions{EncodeCommonAttributes: true})
	}
	return opts
}

// cipher flips bits of each payload's data, and marks its encoding.
type cipher byte

func (c cipher) Encode(plain []*commonpb.Payload) (sealed []*commonpb.Payload, _ error) {
	for _, p := range plain {
		sealed = append(sealed, &commonpb.Payload{Data: c.flip(p.GetData()), Metadata: map[string][]byte{"encoding": []byte("binary/encrypted"), "was": p.GetMetadata()["encoding"]}})
	}
	return sealed, nil
}

func (c cipher) Decode(sealed []*commonpb.Payload) (plain []*commonpb.Payload, _ error) {
	for _, p := range sealed {
		if was := p.GetMetadata()["was"]; was != nil {
			p = &commonpb.Payload{Data: c.flip(p.GetData()), Metadata: map[string][]byte{"encoding": was}}
		}
		plain = append(plain, p)
	}
	return plain, nil
}

func (c cipher) flip(data []byte) (flipped []byte) {
	for _, b := range data {
		flipped = append(flipped, b^byte(c))
	}
	return flipped
}
