package report

import (
	"fmt"

	"github.com/tenure/tenure/api"
)

// OtherOwner refuses a command from an owner that is not the deployment's.
func OtherOwner(deployment, owner string) *api.Refusal {
	return &api.Refusal{Code: api.RefusedState, Message: fmt.Sprintf(
		"deployment %q belongs to %s: use another name, or if that is gone, run `tenure delete %[1]s --orphan`, which stops no worker", deployment, owner)}
}

// OwnersSpecIsLive answers an owner's apply that changes nothing else.
func OwnersSpecIsLive(owner string) string { return "the live spec is now that of " + owner }

func differsWarning(owner string) string {
	return fmt.Sprintf("the live spec is no longer that of %s, whose next change will replace it: update that to match", owner)
}
