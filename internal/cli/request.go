package cli

import (
	"cmp"
	"encoding/json"
	"errors"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/errchain"
)

// requestFlags fill in the envelope of a command that changes something.
type requestFlags struct {
	flags      *pflag.FlagSet
	reason     string
	ifRevision int64
}

func (f *requestFlags) add(cmd *cobra.Command) {
	f.flags = cmd.Flags()
	f.flags.StringVar(&f.reason, "reason", "", "`text` that explains the command in the history")
	f.flags.Int64Var(&f.ifRevision, "if-revision", 0, "refuse unless the deployment is at this `revision`; 0 means that it does not exist yet")
}

// over lays the flags over the request that a spec may carry. The starter adds
// the id and the expiry.
func (f *requestFlags) over(req api.Request, conn *connection) api.Request {
	req.By = cmp.Or(conn.identity, req.By, conn.sender())
	req.Reason = cmp.Or(f.reason, req.Reason)
	if f.flags.Changed("if-revision") {
		req.IfRevision = &f.ifRevision
	}
	return req
}

// flagFor gives the user's word for the fields of an argument.
var flagFor = map[string]string{
	"request.by":     "--identity",
	"request.reason": "--reason",
	"force":          "--force",
	"from":           "--from",
	"mode":           "--mode",
	"query":          "--query",
	"to":             "--to",
	"buildId":        "the build id",
}

// checkArgument holds an argument to the control plane's own rules, so that a
// bad call is exit 2 with or without a server.
func checkArgument[T api.Argument](arg T) error {
	data, err := json.Marshal(arg)
	if err != nil {
		return err
	}
	_, err = api.Decode[T](data)
	for _, err := range errchain.Split(err) {
		if fault, ok := errors.AsType[*api.FieldError](err); ok {
			fault.Field = cmp.Or(flagFor[fault.Field], fault.Field)
		}
	}
	return err
}
