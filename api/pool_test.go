package api_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/buildid"
)

func readOne(text string) (api.Spec, error) {
	docs, err := api.ParseSpecs("f", []byte("name: orders\n"+text))
	if err != nil {
		return api.Spec{}, err
	}
	return docs[0].Spec.WithDefaults(), docs[0].Validate()
}

func TestPoolInheritsWhatItDoesNotGive(t *testing.T) {
	spec, err := readOne(`
buildId: v1
compute:
  process:
    command: [w]
    env: {A: 1}
    replicas: 3
    pools:
      plain:
      bare: {env: {}, replicas: "1", taskQueues: [7]}
      sized: {command: [x], scale: {min: 0, max: "4"}, taskQueues: [render]}
`)
	require.NoError(t, err)
	for name, want := range map[string]string{"plain": "[w] 1 3", "bare": "[w] 0 1", "sized": "[x] 1 3"} {
		own, _ := spec.Compute.OfPool(name)
		p, err := own.Process()
		require.NoError(t, err)
		require.Equal(t, want, fmt.Sprint(p.Command, " ", len(p.Env), " ", p.Replicas), name)
	}
	require.Equal(t, []api.Pool{
		{Name: "bare", TaskQueues: []string{"7"}, HasCount: true}, {Name: "plain", HasCount: true},
		{Name: "sized", TaskQueues: []string{"render"}, Scale: api.Scale{Min: new(0), Max: new(4)}},
	}, spec.Compute.Pools())
	require.Equal(t, spec, spec.WithDefaults())
}

func TestPoolsAndRangesThatAreRefused(t *testing.T) {
	const hpa = `attach: [{kind: HorizontalPodAutoscaler, spec: {scaleTargetRef: {}}}]`
	process := func(settings string) string { return "compute: {process: {command: [w], " + settings + "}}\n" }
	for want, text := range map[string]string{
		"compute.process.pools.b.command: is required":            "compute: {process: {pools: {a: {command: [w]}, b: {}}}}",
		"compute.process.pools.a.env.TEMPORAL_NAMESPACE: is set":  process("pools: {a: {env: {TEMPORAL_NAMESPACE: x}}}"),
		"compute.process.env.TEMPORAL_NAMESPACE: is set":          process("env: {TEMPORAL_NAMESPACE: x}, pools: {a: {}, b: {}}"),
		"compute.process.pools.a.replicas: is 0":                  process("pools: {a: {replicas: 0}}"),
		`pools.a.taskQueue: unknown field; did you mean`:          process("pools: {a: {taskQueue: [q]}}"),
		"compute.process.pools: must be a mapping":                process("pools: [a]"),
		"compute.process.pools.Big: is not a name for a pool":     process("pools: {Big: {}}"),
		"is not a name for a pool; use up to":                     process("pools: {../up: {}}"),
		"compute.process.pools: has 17 pools":                     process("pools: {" + strings.Join(strings.Split("abcdefghijklmnopq", ""), ": {}, ") + ": {}}"),
		"pools.a.scale.max: cannot be used with replicas":         process("pools: {a: {replicas: 1, scale: {max: 2}}}"),
		"pools.a.scale.max: is 101":                               process("pools: {a: {scale: {max: 101}}}"),
		"pools.a.taskQueues: is required for a pool":              process("pools: {a: {scale: {max: 2}}, b: {}}"),
		`pools.a.taskQueues[0]: is in pool "b" too`:               process("pools: {a: {taskQueues: [q]}, b: {taskQueues: [q], replicas: 2}}") + "scale: {max: 3}",
		`rollout.dropTaskQueues[0]: "q" is in taskQueues too`:     process("pools: {a: {taskQueues: [q]}}") + "rollout: {dropTaskQueues: [q]}",
		"scale.min: needs max":                                    process("") + "scale: {min: 2}",
		"scale.min: is 5; write a number from 0 to 4":             process("") + "scale: {min: 5, max: 4}",
		"scale.max: cannot be used with replicas or an attached":  process("replicas: 2") + "scale: {max: 4}",
		"scale.max: cannot be used with replicas or an attached ": "compute: {kubernetes: {" + hpa + "}}\nscale: {max: 4}",
		"pools.a.scale.max: cannot be used with an attached":      "compute: {kubernetes: {" + hpa + ", pools: {a: {scale: {max: 4}}}}}",
		"compute.kubernetes.pools: is empty":                      "compute: {kubernetes: {pools: {}}}",
		"scale.max: is only for the providers":                    "compute: {external: {}}\nscale: {max: 4}",
	} {
		_, err := readOne("buildId: v1\n" + text)
		require.ErrorContains(t, err, want)
		require.Equal(t, 1, strings.Count(err.Error(), want), err)
	}
}

func TestOnlyWhatPoolsRunMakesAnotherBuild(t *testing.T) {
	pods := func(image string) string {
		return "template: {spec: {containers: [{name: w, image: '" + image + "'}]}}"
	}
	idOf := func(settings string) string {
		spec, err := readOne("compute: {kubernetes: {" + settings + "}}")
		require.NoError(t, err)
		return spec.BuildID
	}
	one, two := pods("orders:1"), pods("gpu:2")
	id := idOf(one + ", pools: {a: {}, b: {" + two + "}}")
	require.Regexp(t, "^1-", id)
	require.Equal(t, id, idOf(two+", replicas: 2, pools: {a: {"+one+", taskQueues: [q], scale: {max: 3}, attach: [], strategy: {type: Recreate}}, b: {replicas: 5}}"))
	for _, other := range []string{one, one + ", pools: {a: {}}", one + ", pools: {a: {}, c: {" + two + "}}", one + ", pools: {a: {}, b: {" + pods("gpu:3") + "}}"} {
		require.NotEqual(t, id, idOf(other), other)
	}
	_, err := readOne("compute: {kubernetes: {" + one + ", pools: {a: {}, b: {" + pods("gpu:latest") + "}}}}")
	require.ErrorContains(t, err, `image "gpu:latest" can point to other code later`)

	spec, _ := readOne("compute: {kubernetes: {" + one + ", pools: {a: {}, b: {" + two + "}, c: {" + one + "}}}}")
	changed, err := buildid.WithImage(spec.Compute, "orders:9")
	require.NoError(t, err)
	require.Equal(t, []int{2, 1}, []int{strings.Count(string(changed.Settings), "orders:9"), strings.Count(string(changed.Settings), "gpu:2")})
	_, err = buildid.WithImage(spec.Compute, "other:9")
	require.ErrorContains(t, err, "the pools run different images")
}
