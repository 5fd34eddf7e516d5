package cli

import "github.com/spf13/cobra"

// specHelp has the rules of a spec that belong to no one field, or are too fine for docs/spec.md.
func specHelp() *cobra.Command {
	return &cobra.Command{
		Use:   "spec",
		Short: "How spec files, values and names are read",
		Long: `Files

A file is YAML or JSON with any line endings, in UTF-8, or in UTF-16 with a byte
order mark. It holds one spec for each YAML document, JSON value or item of a
top-level list. Empty documents are skipped. Anchors, aliases and merge keys work.

Tenure refuses an unknown field, a key given twice, a tab as YAML indentation, a
YAML tag such as !Ref, two specs for one deployment, a file with no spec, and a
Kubernetes manifest, which is for 'tenure import'. It reports up to 50 faults at
once, and never repeats a value from env. A signal or an update is read by the
same rules.

Values

The field decides a value's type, so quotes are seldom needed. Field names are
case-sensitive. A null or an empty list is the same as leaving the field out, but
an empty list cannot stand for a mapping or a single value.

  text      Exactly what you typed: 1.10 stays 1.10. Quote null, ~, and text
            with a comma inside [ ] or { }.
  duration  Numbers with the units ms, s, m, h or d (24 hours), as in 1h30m or
            1.5d. Only 0 needs no unit. It is never negative, and a deadline or
            a timeout of a gate or a check is above 0.
  number    Decimal, with or without quotes.
  boolean   true, yes or on, and false, no or off, in any letter case.
  choice    A word such as a strategy, in any letter case.

Names

A name or a build id cannot start with __, and a build id cannot be only dots.
Their joint length is limited because Temporal puts both into a workflow id, which
PostgreSQL and MySQL limit to 255 characters. A task queue cannot start with
/_sys/, hold a control character, or have a space at either end. List it once, and
not in both taskQueues and dropTaskQueues.

{secret: NAME} stands for the content of the file NAME in the control plane's
--secrets-dir. NAME may have up to 128 ASCII letters, digits, ., _ and -, and
cannot start with a dot.

Derived build ids

The image is the setting image, or that of a pod template's first container, and
--image replaces it. With pools, it is that of the first pool by name.
If it has only a digest, the digest's start is used as the
tag. An untagged or latest image draws a warning, because a restart can change the
code under pinned workflows.

An upgrade of Tenure never gives a running version another id. The first release
left attached ConfigMaps out of the hash, and a version that it started keeps its
id while Tenure remembers it. 'tenure validate' prints the id that a new deployment
would get, and 'tenure apply --dry-run' shows what happens to an existing one. To
detach such a version's ConfigMap and change nothing else, give a buildId.

The process provider

A relative dir starts from the spec's folder, or from the working directory if the
spec comes from standard input or a pipe. In a signal, dir must be absolute and has
no default; without it, the program must be an absolute path or a bare name. In
exclude, *, ? and [a-z] match within one name. No setting can hold a NUL character.

A variable's name has ASCII letters, digits and _, and cannot start with a digit.
Write "" for an empty value. Tenure sets TEMPORAL_NAMESPACE, TEMPORAL_DEPLOYMENT_NAME
and TEMPORAL_WORKER_BUILD_ID, and refuses a spec that sets them. It also sets
TEMPORAL_ADDRESS, which env may override.

The other built-in providers

Settings are stored in one spelling, so cpu: 2 and cpu: "2" are the same build. A
number with a leading zero is refused as ambiguous, except in a pod's defaultMode
and mode, where it is octal.

  lambda, cloudRun  Everything but replicas is text.
  serverless        The details of a type that Tenure knows are text. Other
                    details keep their YAML types.
  a pod template    Each field has the type that Kubernetes gives it.
  attach            Names, labels, annotations, a ConfigMap's data and a KEDA
                    trigger's metadata are text. Other fields keep their YAML types.

A provider of your own

Any other key under compute names a provider that a program embedding Tenure has
registered. The name has up to 128 characters, and a near miss of a built-in name
is refused. The settings are a mapping, which the control plane checks and
'tenure validate' cannot. The provider gets them as JSON, with sorted keys and each
number's digits intact. A number with a leading zero is refused: write "0644" for
text or 0o644 for octal. Top-level settings named replicas, attach, connection and
stopTimeout change in place.

Editors

'tenure schema' prints a JSON Schema (draft 7). A JSON spec names it with
"$schema": "./tenure.schema.json". To describe your own provider, add it under
properties.compute.properties.

The schema accepts some specs that 'tenure validate' refuses. It does not check
rules between two values, a spec's size, a duration's length, a missing buildId, a
misspelt provider or type, text such as a query or an ARN, or the inside of a pod
or an attached object.`,
	}
}
