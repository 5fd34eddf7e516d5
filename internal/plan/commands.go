package plan

import (
	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/deletion"
	"github.com/tenure/tenure/internal/plan/report"
	"github.com/tenure/tenure/internal/plan/wire"
)

// A handler carries out one command. It changes nothing before its last refusal, and then calls accept or unchanged.
type handler struct {
	name api.Command
	run  func(*command, []byte) *api.Refusal
}

// handlers has every command that a deployment takes.
var handlers = []handler{
	handlerFor(api.CommandApply, applyAndOwn, func(a api.Spec) api.Request { return a.Request }),
	handlerFor(api.CommandPromote, promote, func(a api.Promote) api.Request { return a.Request }),
	plainHandler(api.CommandPause, pause),
	plainHandler(api.CommandResume, resume),
	plainHandler(api.CommandAbort, abort),
	handlerFor(api.CommandRetry, retry, func(a api.Retry) api.Request { return a.Request }),
	handlerFor(api.CommandRollback, rollback, func(a api.Rollback) api.Request { return a.Request }),
	plainHandler(api.CommandProbe, probeNow),
	plainHandler(api.CommandRestart, restart),
	plainHandler(api.CommandTakeover, takeover),
	handlerFor(api.CommandRetire, retire, func(a api.RetireVersion) api.Request { return a.Request }),
	handlerFor(api.CommandWake, wake, func(a api.Wake) api.Request { return a.Request }),
	handlerFor(api.CommandDelete, deleteDeployment, func(a api.Delete) api.Request { return a.Request }),
	handlerFor(api.CommandSetCompute, setCompute, func(a api.SetCompute) api.Request { return a.Request }),
	handlerFor(api.CommandAdopt, adopt, func(a api.Adopt) api.Request { return a.Request }),
	handlerFor(api.CommandRescue, beginRescue, func(a api.Rescue) api.Request { return a.Request }),
}

// Commands returns the name of every command that a deployment takes.
func Commands() []api.Command {
	names := make([]api.Command, len(handlers))
	for i, h := range handlers {
		names[i] = h.name
	}
	return names
}

// handlerFor makes a handler from a function for the decoded argument, and one that finds the request in it.
func handlerFor[A api.Argument](name api.Command, run func(*command, A) *api.Refusal, request func(A) api.Request) handler {
	return handler{name, func(c *command, argument []byte) *api.Refusal {
		arg, err := api.Decode[A](argument)
		if err != nil {
			return report.BadArgument(err, "")
		}
		c.request = request(arg)
		return c.runOnce(func() *api.Refusal { return run(c, arg) })
	}}
}

func plainHandler(name api.Command, run func(*command) *api.Refusal) handler {
	return handlerFor(name, func(c *command, _ api.Plain) *api.Refusal { return run(c) }, func(a api.Plain) api.Request { return a.Request })
}

// obey carries out a signal or an update. Only the sender of an update gets an answer.
func obey(t *turn, in wire.Command) wire.Answer {
	if in.Name == wire.Wake {
		takeWakeUp(t, in)
		return wire.Answer{}
	}
	c := &command{t: t, name: in.Name, receipt: api.Receipt{Name: t.name, Event: t.fx.Log.LastSeq()}}
	run := handle
	if t.deletion.Phase() == deletion.Deleted && creates(in.Name) {
		run = handleAnew
	}
	answer := wire.Answer{Refusal: run(c, in)}
	if refusal := answer.Refusal; refusal != nil {
		refusal.Message = report.Clip(refusal.Message)
		c.log(api.EventRefused, "", refusal.Message)
	} else {
		answer.Receipt = c.receipt
	}
	if !in.Update {
		return wire.Answer{}
	}
	return answer
}

func handle(c *command, in wire.Command) *api.Refusal {
	if in.Unreadable != "" {
		return report.Unreadable(in.Unreadable)
	}
	for _, h := range handlers {
		if h.name == in.Name {
			return h.run(c, in.Argument)
		}
	}
	return report.UnknownCommand(in.Name, Commands())
}

// creates reports whether the command makes the deployment if there is none.
func creates(command api.Command) bool {
	return command == api.CommandApply || command == api.CommandSetCompute || command == api.CommandAdopt
}
