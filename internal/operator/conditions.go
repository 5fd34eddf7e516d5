package operator

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/terminal"
	"github.com/tenure/tenure/internal/words"
)

// Exactly one of the first three conditions is true. Degraded follows the phase alone.
const (
	conditionReady       = "Ready"
	conditionReconciling = "Reconciling"
	conditionStalled     = "Stalled"
	conditionDegraded    = "Degraded"
)

// The reasons that are the resource's own. The others are the deployment's.
const (
	reasonInvalidSpec       = "InvalidSpec"
	reasonNotGranted        = "NotGranted"
	reasonRefused           = "Refused"
	reasonDeleted           = "Deleted"
	reasonDeletionCalledOff = "DeletionCalledOff"
	reasonDiffers           = "Differs"
	reasonUnavailable       = "Unavailable"
	reasonSuspected         = "Suspected"
)

const maxMessageBytes = 4096

// verdict names the one condition that is true.
type verdict struct{ condition, reason, message string }

// judge sets the conditions. outcome is what kept the pass from its end, if anything did.
func (s *Status) judge(resource *WorkerRollout, outcome error) {
	s.ObservedGeneration = resource.Generation
	set := func(condition string, holds bool, v verdict) {
		next := metav1.Condition{Type: condition, Status: metav1.ConditionFalse, Reason: v.reason, ObservedGeneration: resource.Generation}
		if holds {
			next.Status = metav1.ConditionTrue
		}
		if holds || condition == conditionReady {
			next.Message = plain(v.message)
		}
		meta.SetStatusCondition(&s.Conditions, next)
	}
	v := verdictOn(s.Status, outcome)
	for _, condition := range []string{conditionReady, conditionReconciling, conditionStalled} {
		set(condition, condition == v.condition, v)
	}
	isDegraded := s.Status != nil && s.Phase == api.PhaseDegraded
	if isDegraded {
		v = verdict{reason: string(s.Reason), message: s.Message}
	}
	set(conditionDegraded, isDegraded, v)
}

func verdictOn(status *api.Status, outcome error) verdict {
	if o, ok := errors.AsType[*obstacle](outcome); ok {
		return verdict{conditionStalled, o.reason, o.message}
	}
	switch {
	case outcome != nil:
		return verdict{conditionReconciling, reasonUnavailable, "Tenure cannot go on just now, and keeps trying: " + outcome.Error()}
	case status == nil:
		return verdict{conditionReconciling, reasonUnavailable, "the deployment's workflow has ended, and Tenure is starting another"}
	case status.Phase == api.PhaseDeleting:
	case status.Differs:
		return verdict{conditionStalled, reasonDiffers, fmt.Sprintf(
			"Git and the deployment differ, since somebody has rolled it back or applied another spec (%s). Change this resource to match, or to apply it over that change, "+
				"annotate it with %s=retry after a rollback and %[2]s=apply otherwise", status.Message, annotationCommand)}
	case status.Phase == api.PhaseFailed || status.Phase == api.PhaseDegraded:
		return verdict{conditionStalled, string(status.Reason), status.Message}
	case status.Phase == api.PhaseReady && status.Suspected != "":
		return verdict{conditionReconciling, reasonSuspected, "waiting to see whether this lasts: " + status.Suspected}
	case status.Phase == api.PhaseReady:
		return verdict{conditionReady, string(status.Reason), status.Message}
	}
	return verdict{conditionReconciling, string(status.Reason), status.Message}
}

// plain makes a message fit to print, whatever a worker or a spec has put into it.
func plain(message string) string { return words.Prefix(terminal.OneLine(message), maxMessageBytes) }
