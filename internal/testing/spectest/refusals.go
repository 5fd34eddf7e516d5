package spectest

import (
	"fmt"
	"maps"
	"strings"
)

// Refusal is a file with one fault.
type Refusal struct {
	Text string
	// Place is the line and then the field, if there is one. Cause is a part of the message.
	Place, Cause string
}

// Starts of files. What a case appends begins on line 4, 6 or 4, and in JSON is on line 3.
const (
	externalSpec = "name: orders\nbuildId: v1\ncompute: {external: {}}\n"
	processSpec  = "name: orders\nbuildId: v1\ncompute:\n  process:\n    command: [./worker]\n"
	noProvider   = "name: orders\nbuildId: v1\ncompute:\n"
	jsonSpec     = "{\"name\": \"orders\",\n\"buildId\": \"v1\",\n%s\n\"compute\": {\"external\": {}}}"
)

// Refusals returns, by name, the files that package api refuses by itself.
func Refusals() map[string]Refusal {
	all := malformedFiles()
	maps.Copy(all, brokenRules())
	maps.Copy(all, badCompute())
	maps.Copy(all, badChecks())
	return all
}

func malformedFiles() map[string]Refusal {
	return map[string]Refusal{
		"empty":             {"", "0", "no spec"},
		"only comments":     {"# a\n---\n---\n", "0", "no spec"},
		"empty list":        {"[]", "0", "no spec"},
		"prose":             {"hello there\n", "1", "must be a mapping"},
		"tab":               {externalSpec + "rollout:\n\tbake: 1m\n", "5", "indented with a tab"},
		"tab after spaces":  {processSpec + "    dir: a\n  \treplicas: 2\n", "7", "indented with a tab"},
		"no-break space":    {"name:\u00a0a\nbuildId: v1\n", "1", "no-break space"},
		"code fence":        {"```yaml\n" + externalSpec + "```\n", "1", "Markdown"},
		"template":          {externalSpec + "{{- if .Values.slow }}\nexclusive: true\n", "4", "render it first"},
		"JSON comment":      {"// orders\n" + fmt.Sprintf(jsonSpec, ""), "1", "comment"},
		"indentation":       {processSpec + "    dir: a\n   replicas: 2\nexclusive: true\n", "7", "not valid YAML"},
		"open quote":        {externalSpec + "taskQueues: [\"a]\nexclusive: true\n", "4", "not valid YAML"},
		"unknown alias":     {externalSpec + "probe: *p\nexclusive: true\n", "4", "has no anchor"},
		"Latin-1":           {externalSpec + "# caf\xe9\n", "4", "save the file as UTF-8"},
		"binary":            {"\x7fELF\x02\x00", "1", "save the file as UTF-8"},
		"UTF-16, no BOM":    {"n\x00a\x00m\x00e\x00", "1", "save the file as UTF-8"},
		"JSON comma":        {"{\n\"name\": \"a\"\n\"buildId\": \"b\"\n}", "3", "not valid JSON"},
		"JSON backslash":    {"{\n\"name\": \"a\",\n\"buildId\":\n \"C:\\work\"\n}", "4", "backslashes"},
		"JSON cut short":    {"{\n\"name\": \"a\",", "2", "ends too early"},
		"JSON line":         {fmt.Sprintf(jsonSpec, `"rollout": {"steps": [{"percent": 5,`+"\n"+`"hold": 5}]},`), "4 rollout.steps[0].hold", "has no unit"},
		"duplicate key":     {externalSpec + "buildId: v2\n", "4 buildId", "given twice, first on line 2"},
		"JSON duplicate":    {fmt.Sprintf(jsonSpec, `"buildId": "v2",`), "3 buildId", "given twice"},
		"same deployment":   {externalSpec + "---\n" + externalSpec, "5 name", "already has a spec on line 1"},
		"tag":               {processSpec + "    dir: !Ref here\n", "6 compute.process.dir", "YAML tag"},
		"merge of text":     {externalSpec + "probe: {<<: a}\n", "4 probe", "not a mapping"},
		"list as a key":     {externalSpec + "probe: {[a]: b}\n", "4 probe", "as a key"},
		"Kubernetes":        {"apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: a}\n", "2", "'tenure import' converts"},
		"misspelt field":    {"naem: a\nbuildId: v1\ncompute: {external: {}}", "1 naem", `did you mean "name"?`},
		"snake case":        {externalSpec + "task_queues: [a]\n", "4 task_queues", `did you mean "taskQueues"?`},
		"field in any case": {externalSpec + "Probe: {}\n", "4 Probe", `did you mean "probe"?`},
		"misplaced field":   {externalSpec + "replicas: 2\n", "4 replicas", "belongs under compute.process"},
		"unknown field":     {externalSpec + "retire: {colour: red}\n", "4 retire.colour", "scaleDownAfter, deleteAfter, keep"},
		"escape in a key":   {externalSpec + `"\e[2J": 1`, `4 ["\x1b[2J"]`, "unknown field"},
		"list for text":     {"name: [a]\nbuildId: v1\ncompute: {external: {}}", "1 name", "single value"},
		"text for a list":   {externalSpec + "taskQueues: a,b\n", "4 taskQueues", "must be a list"},
		"text for a map":    {externalSpec + "rollout: manual\n", "4 rollout", "must be a mapping"},
		"null item":         {externalSpec + "taskQueues:\n- a\n-\n", "6 taskQueues[1]", "empty or null"},
		"not a boolean":     {externalSpec + "exclusive: 1\n", "4 exclusive", "neither true nor false"},
		"fraction":          {externalSpec + "retire: {keep: 1.5}\n", "4 retire.keep", "not a whole number"},
		"overflow":          {externalSpec + "retire: {keep: 99999999999999999999}\n", "4 retire.keep", "out of range"},
		"time with no zone": {externalSpec + "request: {expiresAt: 2026-01-05 10:00}\n", "4 request.expiresAt", "with a zone"},
	}
}

func brokenRules() map[string]Refusal {
	steps := func(list string) string { return externalSpec + "rollout:\n  steps: [" + list + "]\n" }
	return map[string]Refusal{
		"apiVersion":           {externalSpec + "apiVersion: tenure/v2\n", "4 apiVersion", "write tenure/v1"},
		"no name":              {"\nbuildId: v1\ncompute: {external: {}}", "2 name", "is required"},
		"bad name":             {"name: a.b\nbuildId: v1\ncompute: {external: {}}", "1 name", "contains '.'"},
		"no build id":          {"name: a\ncompute: {external: {}}", "1 buildId", "is required"},
		"empty queue":          {externalSpec + `taskQueues: [""]`, "4 taskQueues[0]", "is empty"},
		"padded queue":         {externalSpec + `taskQueues: ["a "]`, "4 taskQueues[0]", "space"},
		"control in queue":     {externalSpec + `taskQueues: ["a\nb"]`, "4 taskQueues[0]", "control character"},
		"reserved queue":       {externalSpec + "taskQueues: [/_sys/a]", "4 taskQueues[0]", "reserves"},
		"queue twice":          {externalSpec + "taskQueues: [a, a]", "4 taskQueues[1]", "listed twice"},
		"served and drop":      {externalSpec + "taskQueues: [a]\nrollout: {dropTaskQueues: [a]}", "5 rollout.dropTaskQueues[0]", "in taskQueues too"},
		"strategy":             {externalSpec + "rollout: {strategy: canary}", "4 rollout.strategy", "manual, allAtOnce, progressive"},
		"strategy slip":        {externalSpec + "rollout: {strategy: all-at-once}", "4 rollout.strategy", `did you mean "allAtOnce"?`},
		"no steps":             {externalSpec + "rollout: {strategy: progressive}", "4 rollout.steps", "needs steps"},
		"manual with steps":    {steps("{percent: 5}") + "  strategy: manual", "5 rollout.steps", "takes no steps"},
		"bare percentages":     {steps("10"), "5 rollout.steps[0]", "must be a mapping"},
		"no percent":           {steps("{hold: 1m}"), "5 rollout.steps[0].percent", "is missing"},
		"negative percent":     {steps("{percent: -1}"), "5 rollout.steps[0].percent", "from 0"},
		"above 100":            {steps("{percent: 100.5}"), "5 rollout.steps[0].percent", "to 100"},
		"NaN":                  {steps("{percent: NaN}"), "5 rollout.steps[0].percent", "not a percentage"},
		"YAML NaN":             {steps("{percent: .nan}"), "5 rollout.steps[0].percent", "not a percentage"},
		"decimal comma":        {steps(`{percent: "2,5"}`), "5 rollout.steps[0].percent", "not a percentage"},
		"falling steps":        {steps("{percent: 50},\n    {percent: 10}"), "6 rollout.steps[1].percent", "falls from 50 to 10"},
		"no unit":              {steps("{percent: 5, hold: 30}"), "5 rollout.steps[0].hold", "has no unit"},
		"negative hold":        {steps("{percent: 5, hold: -1s}"), "5 rollout.steps[0].hold", "is negative"},
		"zero deadline":        {externalSpec + "rollout: {deadline: 0}", "4 rollout.deadline", "is 0"},
		"no history to replay": {externalSpec + "rollout: {replay: {maxWorkflows: 0}}", "4 rollout.replay.maxWorkflows", "from 1 to 10000"},
		"negative deadline":    {externalSpec + "rollout: {deadline: -1m}", "4 rollout.deadline", "is negative"},
		"negative bake":        {externalSpec + "rollout: {bake: -1m}", "4 rollout.bake", "is negative"},
		"fast probe":           {externalSpec + "probe: {interval: 999ms}", "4 probe.interval", "1s or more"},
		"negative delay":       {externalSpec + "retire: {scaleDownAfter: -1s}", "4 retire.scaleDownAfter", "is negative"},
		"negative delete":      {externalSpec + "retire: {deleteAfter: -1s}", "4 retire.deleteAfter", "is negative"},
		"delete first":         {externalSpec + "retire: {scaleDownAfter: 2h, deleteAfter: 1h}", "4 retire.deleteAfter", "write 2h or more"},
		"negative keep":        {externalSpec + "retire: {keep: -1}", "4 retire.keep", "0 to 50"},
		"request":              {externalSpec + "request: {sequence: -1}", "4 request.sequence", "negative"},
	}
}

func badCompute() map[string]Refusal {
	const at = "compute.process"
	command := func(value string) string { return noProvider + "  process:\n    command: " + value }
	env := func(entry string) string { return processSpec + "    env:\n      " + entry }
	return map[string]Refusal{
		"none":               {noProvider, "3 compute", "is required"},
		"empty":              {noProvider + "  {}", "3 compute", "is required"},
		"only a name":        {"name: a\nbuildId: v1\ncompute: external", "3 compute", "{external: {}}"},
		"two":                {processSpec + "  external: {}", "6 compute", `both "process" and "external"`},
		"no provider":        {noProvider + "  command: [./worker]", "4 compute.command", "name exactly one provider"},
		"near miss":          {noProvider + "  porcess: {command: [a]}", "4 compute.porcess", `did you mean "process"?`},
		"capital":            {noProvider + "  External: {}", "4 compute.External", `did you mean "external"?`},
		"odd provider":       {noProvider + "  my cloud: {}", `4 compute["my cloud"]`, "contains ' '"},
		"external settings":  {noProvider + "  external: {replicas: 2}", "4 compute.external", "takes no settings"},
		"opaque NaN":         {noProvider + "  acme:\n    a: [.nan]", "5 compute.acme.a[0]", "JSON cannot hold"},
		"opaque octal":       {noProvider + "  acme:\n    mode: 0644", "5 compute.acme.mode", "octal or decimal"},
		"no settings":        {noProvider + "  process:", "4 " + at + ".command", "is required"},
		"no command":         {command("[]"), "5 " + at + ".command", "is required"},
		"command as text":    {command("./worker --flag"), "5 " + at + ".command", "must be a list, as in [./worker,"},
		"no program":         {command(`["", a]`), "5 " + at + ".command[0]", "is empty"},
		"null argument":      {command("[ls, ~]"), "5 " + at + ".command[1]", "in quotes"},
		"NUL in command":     {command(`[a, "b\0"]`), "5 " + at + ".command[1]", "NUL"},
		"misspelt command":   {noProvider + "  process:\n    comand: [a]", "5 " + at + ".comand", `did you mean "command"?`},
		"NUL in dir":         {processSpec + `    dir: "a\0"`, "6 " + at + ".dir", "NUL"},
		"zero replicas":      {processSpec + "    replicas: 0", "6 " + at + ".replicas", "1 to 100"},
		"negative replicas":  {processSpec + "    replicas: -1", "6 " + at + ".replicas", "1 to 100"},
		"replicas in words":  {processSpec + "    replicas: two", "6 " + at + ".replicas", "whole number"},
		"negative timeout":   {processSpec + "    stopTimeout: -1s", "6 " + at + ".stopTimeout", "negative"},
		"env as a list":      {env("- A=b"), "7 " + at + ".env", "must be a mapping"},
		"env with no value":  {env("A:"), "7 " + at + ".env.A", "has no value"},
		"NUL in env":         {env(`A: "\0"`), "7 " + at + ".env.A", "NUL"},
		"dash in env name":   {env("A-B: c"), "7 " + at + ".env.A-B", "not a variable's name"},
		"digit first":        {env("1A: c"), "7 " + at + ".env.1A", "not a variable's name"},
		"empty env name":     {env(`"": c`), "7 " + at + `.env[""]`, "not a variable's name"},
		"namespace":          {env("TEMPORAL_NAMESPACE: a"), "7 " + at + ".env.TEMPORAL_NAMESPACE", "set by Tenure"},
		"deployment name":    {env("TEMPORAL_DEPLOYMENT_NAME: a"), "7 " + at + ".env.TEMPORAL_DEPLOYMENT_NAME", "set by Tenure"},
		"build id":           {env("TEMPORAL_WORKER_BUILD_ID: {secret: a}"), "7 " + at + ".env.TEMPORAL_WORKER_BUILD_ID", "set by Tenure"},
		"secret in a folder": {env("A: {secret: a/b}"), "7 " + at + ".env.A", "directly in the secrets folder"},
		"secret is a parent": {env("A: {secret: ..}"), "7 " + at + ".env.A", "directly in the secrets folder"},
		"empty secret":       {env(`A: {secret: ""}`), "7 " + at + ".env.A", "{secret: NAME}"},
		"secret and more":    {env("A: {secret: a, key: b}"), "7 " + at + ".env.A", "{secret: NAME}"},
	}
}
func badChecks() map[string]Refusal {
	const gate, health = externalSpec + "rollout:\n  gate: ", externalSpec + "rollout:\n  health: "
	const check = "5 rollout.health.checks[0]"
	return map[string]Refusal{
		"gate without a workflow": {gate + "{timeout: 1m}", "5 rollout.gate.workflow", "is required"},
		"gate with no time":       {gate + "{workflow: A, timeout: 0s}", "5 rollout.gate.timeout", "is 0"},
		"gate on a system queue":  {gate + "{workflow: A, taskQueue: /_sys/a}", "5 rollout.gate.taskQueue", "reserves"},
		"health as a flag":        {health + "false", "5 rollout.health", "enabled"},
		"tolerance as a percent":  {health + "{tolerance: 5}", "5 rollout.health.tolerance", "0.05 or 5%"},
		"slowdown below 1":        {health + "{slowdown: 0.5}", "5 rollout.health.slowdown", "or 0 for no limit"},
		"slowdown of a type":      {health + "{types: {Backfill: {slowdown: -1}}}", "5 rollout.health.types.Backfill.slowdown", "or 0 for no limit"},
		"field of a type":         {health + "{types: {Backfill: {slodown: 1}}}", "5 rollout.health.types.Backfill.slodown", "did you mean"},
		"tolerance NaN":           {health + "{tolerance: .nan}", "5 rollout.health.tolerance", "not a number"},
		"negative samples":        {health + "{minSamples: -1}", "5 rollout.health.minSamples", "negative"},
		"checks while off":        {health + "{enabled: false, checks: [{workflow: A}]}", "5 rollout.health.enabled", "would do nothing"},
		"empty check":             {health + "{checks: [{}]}", check, "names no workflow"},
		"check of both kinds":     {health + "{checks: [{workflow: A, max: 1}]}", check, "mixes"},
		"query with no bound":     {health + "{checks: [{prometheus: up}]}", check + ".max", "could never fail"},
		"bounds that cross":       {health + "{checks: [{prometheus: up, min: 2, max: 1}]}", check + ".min", "could never pass"},
		"bare placeholder":        {health + "{checks: [{prometheus: 'up > {{buildId}}', max: 1}]}", check + ".prometheus", "outside a string"},
		"unknown placeholder":     {health + `{checks: [{prometheus: 'up{b="{{build}}"}', max: 1}]}`, check + ".prometheus", "use {{buildId}}"},
		"too many checks":         {health + "{checks: [" + strings.Repeat("{workflow: A}, ", 11) + "]}", "5 rollout.health.checks", "10 at most"},
	}
}
