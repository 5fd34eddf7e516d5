package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/protocol"
)

// labelWorkerGroup is on a Deployment that is one of several for its version. Each becomes a pool.
const labelWorkerGroup = "temporal.io/worker-group"

// Adoption is a checked plan for taking one deployment over from the Temporal
// Worker Controller. Send Command as a dry run, call [Adoption.Mark], and then
// send Command. In that order no workflow is there to see half-marked compute.
type Adoption struct {
	Command api.Adopt
	// Objects names what each build has in the cluster, each Deployment before its attachments.
	Objects map[string][]string
	// Notes say where the spec and the cluster differ.
	Notes []string
	// Resources are the controller's own for this deployment, as kubectl names
	// them. They must go before it runs again, without their finalizers having run.
	Resources []string

	provider *Provider
	// adoptees end with the current build.
	adoptees []*adoptee
}

// adoptee is one pool of a version as it was found.
type adoptee struct {
	// spec is what the spec says of the pool of that name. If it has none, it is the settings beside its pools.
	spec        *blueprint
	version     provider.Version
	deployment  *appsv1.Deployment
	attachments []foundAttachment
	compute     api.Compute
	stopped     bool
}

// PlanAdoption finds the versions of a spec's deployment and makes every check
// that needs the cluster. It changes nothing. The namespace and the routing are
// Temporal's. The spec's build id must be the current one, or empty.
func (p *Provider) PlanAdoption(ctx context.Context, namespace string, spec api.Spec, routing api.Status) (*Adoption, error) {
	err := cmp.Or(checkAdoptable(spec), checkRouting(spec, routing))
	if err != nil {
		return nil, err
	}
	a := &Adoption{provider: p, Objects: map[string][]string{}}
	spec.BuildID = routing.Current
	a.Command.Spec = spec
	if a.Resources, err = p.checkController(ctx, spec.Name); err != nil {
		return nil, err
	}
	if a.adoptees, err = p.findAdoptees(ctx, provider.Owner{Namespace: namespace, Deployment: spec.Name}); err != nil {
		return nil, err
	}
	for _, each := range a.adoptees {
		if each.spec = recallPool(spec.Compute.Settings, each.version.Pool); len(each.spec.raw) == 0 {
			each.spec = recall(spec.Compute.Settings)
		}
	}
	if err := errors.Join(a.checkVersions(routing), a.findAttachments(ctx)); err != nil {
		return nil, err
	}
	for _, each := range a.adoptees {
		if pools := a.poolsOf(each.version.BuildID); each == pools[0] {
			if err := a.describe(ctx, pools); err != nil {
				return nil, fmt.Errorf("build %s: %w", each.version.BuildID, err)
			}
		}
	}
	if a.Command.Home, err = p.Home(ctx); err != nil {
		return nil, err
	}
	return a, a.mark(ctx, dryRun)
}

// Unadopted lists a deployment's Deployments that the Temporal Worker Controller
// made and that do not have Tenure's mark.
func (p *Provider) Unadopted(ctx context.Context, owner provider.Owner) (names []string, err error) {
	all, err := p.findAdoptees(ctx, owner)
	for _, each := range all {
		if !isMarked(each.deployment, each.version) {
			names = append(names, each.deployment.Name)
		}
	}
	return names, err
}

// checkAdoptable fails unless the spec's settings are sound, and in the namespace that its name gives.
func checkAdoptable(spec api.Spec) error {
	place, name, _ := strings.Cut(spec.Name, "/")
	if spec.Compute.Provider != api.ProviderKubernetes {
		return &api.FieldError{Field: "compute", Message: "must be kubernetes, since that is where the workers run; 'tenure import' writes the spec"}
	}
	if place == "" || name == "" || strings.Contains(name, "/") {
		return &api.FieldError{Field: "name", Message: "must be the deployment's name in Temporal, which the controller makes of the Kubernetes namespace and the resource's name, as in shop/orders"}
	}
	err := CheckSettings(spec.Compute.Settings)
	if err == nil && recall(spec.Compute.Settings).Namespace != place {
		err = &api.FieldError{Field: settingsField + ".namespace", Message: fmt.Sprintf("must be %s, where the controller runs the workers of %s", place, spec.Name)}
	}
	return err
}

// checkRouting refuses whatever Tenure would go on to change.
func checkRouting(spec api.Spec, routing api.Status) error {
	switch {
	case routing.Ramping != "" || routing.Percent > 0:
		return fmt.Errorf("%v%% of the traffic goes to %s: let the controller finish that rollout, or take it back, and then adopt",
			routing.Percent, cmp.Or(routing.Ramping, "unversioned workers"))
	case routing.Current == "":
		return errors.New("no version is current, so there is no traffic to keep: promote one first, or delete the controller's resource and use 'tenure apply'")
	case spec.BuildID != "" && spec.BuildID != routing.Current:
		return &api.FieldError{Field: "buildId", Message: fmt.Sprintf(
			"is %s, and the current build is %s; adopt with --build-id %[2]s, and apply %[1]s afterwards", spec.BuildID, routing.Current)}
	}
	return nil
}

// findAdoptees goes by what the pods tell Temporal, since the labels can be the
// same for two deployments.
func (p *Provider) findAdoptees(ctx context.Context, owner provider.Owner) (all []*adoptee, err error) {
	place, name, _ := strings.Cut(owner.Deployment, "/")
	list, err := p.apps.Deployments(place).List(ctx, metav1.ListOptions{LabelSelector: labelDeploymentName + "=" + labelValue(name) + "," + labelBuildID})
	if err != nil {
		return nil, fmt.Errorf("cannot list Deployments: %w", err)
	}
	for i := range list.Items {
		d := &list.Items[i]
		pod := &d.Spec.Template.Spec
		if common(pod, envDeployment).Value != owner.Deployment {
			continue
		}
		if namespace := common(pod, envNamespace).Value; namespace != owner.Namespace {
			return nil, fmt.Errorf("the workers of Deployment %s use Temporal namespace %q, not %q: name theirs with --namespace", d.Name, namespace, owner.Namespace)
		}
		// One that Tenure made, and then let go of, has Tenure's label.
		pool := cmp.Or(d.Labels[labelWorkerGroup], d.Labels[labelPool])
		all = append(all, &adoptee{deployment: d, version: provider.Version{Owner: owner, BuildID: common(pod, envBuildID).Value, Pool: pool, Place: place}})
	}
	slices.SortStableFunc(all, func(a, b *adoptee) int {
		return a.deployment.CreationTimestamp.Compare(b.deployment.CreationTimestamp.Time)
	})
	return all, nil
}

func (a *Adoption) poolsOf(buildID string) []*adoptee {
	return slices.DeleteFunc(slices.Clone(a.adoptees), func(each *adoptee) bool { return each.version.BuildID != buildID })
}

// checkVersions holds the Deployments against Temporal's versions.
func (a *Adoption) checkVersions(routing api.Status) error {
	current := a.poolsOf(routing.Current)
	if len(current) == 0 {
		return fmt.Errorf("the current build %s has no Deployment of the controller's here: check that the kubeconfig names the cluster where its workers run", routing.Current)
	}
	states := map[string]api.VersionState{}
	for _, v := range routing.Versions {
		states[v.BuildID] = v.State
		if len(a.poolsOf(v.BuildID)) == 0 {
			a.notef("build %s is %s and has no Deployment, so it is not adopted; 'tenure retire' removes its record", v.BuildID, v.State)
		}
	}
	states[routing.Current] = api.StateCurrent
	var faults []error
	for _, each := range a.adoptees {
		state := cmp.Or(states[each.version.BuildID], api.StateNotRegistered)
		// An autoscaler may leave a version that is still needed at zero.
		each.stopped = replicas(each.deployment) == 0 && state != api.StateCurrent && state != api.StateDraining
		if err := each.check(state, a.poolsOf(each.version.BuildID)); err != nil {
			faults = append(faults, fmt.Errorf("Deployment %s %w", each.deployment.Name, err)) //nolint:staticcheck // it begins with a kind
		}
	}
	a.adoptees = append(slices.DeleteFunc(a.adoptees, func(each *adoptee) bool { return slices.Contains(current, each) }), current...)
	return errors.Join(faults...)
}

// check takes all the adoptees of the same build.
func (each *adoptee) check(state api.VersionState, ofBuild []*adoptee) error {
	first := ofBuild[slices.IndexFunc(ofBuild, func(other *adoptee) bool {
		return other.version.Pool == each.version.Pool || other.version.Pool == "" || each.version.Pool == ""
	})]
	d, build := each.deployment, each.version.BuildID
	controller := metav1.GetControllerOf(d)
	switch invalid := protocol.CheckBuildID(build); {
	case invalid != nil:
		return fmt.Errorf("has no build id that Tenure can manage: %w", invalid)
	case first != each:
		return fmt.Errorf("runs build %s, as %s does, and a version has one Deployment, or one for each worker group: delete one", build, first.deployment.Name)
	case d.DeletionTimestamp != nil:
		return errors.New("is being deleted: wait until it is gone")
	case d.Spec.Paused:
		return errors.New("is paused, so no restart would reach its pods: run 'kubectl rollout resume' on it")
	case controller != nil && !isTheControllers(*controller):
		return fmt.Errorf("belongs to %s %s, which is not the Temporal Worker Controller's: take it from that owner first", controller.Kind, controller.Name)
	case state == api.StateUnknown:
		return fmt.Errorf("runs build %s, whose status in Temporal this release does not know: upgrade Tenure", build)
	case !each.stopped && !slices.Contains([]api.VersionState{api.StateCurrent, api.StateDraining, api.StateDrained}, state):
		return fmt.Errorf("runs build %s, which is %s, so Tenure would retire it at once: let the controller finish that rollout, or give the build up with 'kubectl -n %s scale deployment %s --replicas 0'",
			build, state, d.Namespace, d.Name)
	}
	return nil
}

// describe adds a version to the command.
func (a *Adoption) describe(ctx context.Context, pools []*adoptee) error {
	build := pools[0].version.BuildID
	compute, err := a.computeOf(ctx, pools)
	if err != nil {
		return err
	}
	for _, each := range pools {
		each.compute = compute
		a.Objects[build] = append(a.Objects[build], kindDeployment+"/"+each.deployment.Name)
		for _, found := range each.attachments {
			a.Objects[build] = append(a.Objects[build], found.String())
		}
	}
	if build == a.Command.Spec.BuildID {
		a.Command.Spec.Compute = compute
	} else {
		stopped := !slices.ContainsFunc(pools, func(each *adoptee) bool { return !each.stopped })
		a.Command.Versions = append(a.Command.Versions, api.AdoptedVersion{BuildID: build, Compute: compute, Stopped: stopped})
	}
	return nil
}

// computeOf returns what would rebuild a version as it runs.
func (a *Adoption) computeOf(ctx context.Context, pools []*adoptee) (api.Compute, error) {
	first, spec := pools[0], a.Command.Spec
	isCurrent, named := first.version.BuildID == spec.BuildID, recall(spec.Compute.Settings).Pools
	whole := Settings{Namespace: first.deployment.Namespace, Pools: map[string]Pool{}}
	var differ []string
	for _, each := range pools {
		own, name := each.settings(each.spec), each.version.Pool
		if isCurrent {
			fields, err := a.preferSpec(ctx, each, &own)
			if err != nil {
				return api.Compute{}, err
			}
			differ = append(differ, fields...)
		}
		if name == "" {
			whole = own
		} else {
			whole.Pools[name] = asPool(own, named[name])
		}
	}
	if isCurrent && !slices.Equal(slices.Sorted(maps.Keys(whole.Pools)), slices.Sorted(maps.Keys(named))) {
		differ = []string{"pools"}
	}
	switch {
	case len(differ) > 0:
		a.notef("the spec and the current build %s differ in %s; the build is adopted as it runs, and the next apply makes the change", spec.BuildID, strings.Join(differ, ", "))
	case isCurrent && len(named) > 0:
		// Its words say the same, with some settings beside the pools.
		return spec.Compute, nil
	}
	compute, err := api.NewCompute(api.ProviderKubernetes, whole)
	if err == nil {
		err = CheckSettings(compute.Settings)
	}
	if err != nil {
		// It is no fault of the spec's file, so it must not pass for one.
		return compute, fmt.Errorf("Tenure could not rebuild Deployment %s: %s", first.deployment.Name, err.Error()) //nolint:staticcheck // it begins with a name
	}
	return compute, nil
}

func (a *Adoption) notef(format string, args ...any) {
	a.Notes = append(a.Notes, fmt.Sprintf(format, args...))
}
