// This worker takes those flags of the Go test worker that the stories of replay use. With none, it bundles its workflows.
const fs = require('fs');
const path = require('path');
const { Context } = require('@temporalio/activity');
const { NativeConnection, Worker, bundleWorkflowCode } = require('@temporalio/worker');

const flag = (name) => (process.argv.includes(name) ? process.argv[process.argv.indexOf(name) + 1] : '');
const bundle = path.join(__dirname, 'bundle.js');
const flip = (data) => Buffer.from(data ?? []).map((byte) => byte ^ Number(flag('-key')));
const cipher = {
  encode: async (all) => all.map((p) => ({ data: flip(p.data), metadata: { encoding: Buffer.from('binary/encrypted'), was: p.metadata.encoding } })),
  decode: async (all) => all.map((p) => (p.metadata.was ? { data: flip(p.data), metadata: { encoding: p.metadata.was } } : p)),
};

async function Bill(customer) {
  fs.appendFileSync(path.join(flag('-traces'), '.billed'), 'x');
  if (customer === 'stuck' && Context.current().info.isLocal) await new Promise(() => {});
  return 'billed';
}

async function main() {
  if (!flag('-traces')) {
    fs.writeFileSync(bundle, (await bundleWorkflowCode({ workflowsPath: require.resolve('./workflows') })).code);
    return;
  }
  setInterval(() => fs.existsSync(flag('-traces')) || process.kill(process.pid, 'SIGKILL'), 200).unref();
  const env = process.env;
  const tls = env.TEMPORAL_TLS_SERVER_CA_CERT_PATH && {
    serverRootCACertificate: fs.readFileSync(env.TEMPORAL_TLS_SERVER_CA_CERT_PATH), serverNameOverride: env.TEMPORAL_TLS_SERVER_NAME,
  };
  const worker = await Worker.create({
    connection: await NativeConnection.connect({ address: env.TEMPORAL_ADDRESS, apiKey: env.TEMPORAL_API_KEY, tls }),
    namespace: env.TEMPORAL_NAMESPACE,
    taskQueue: flag('-queues'),
    workflowBundle: { code: fs.readFileSync(bundle, 'utf8').replace('CHANGE_OF_THIS_BUILD', flag('-change')) },
    activities: { Bill },
    dataConverter: { payloadCodecs: flag('-key') ? [cipher] : [] },
    workerDeploymentOptions: {
      useWorkerVersioning: true,
      version: { deploymentName: env.TEMPORAL_DEPLOYMENT_NAME, buildId: env.TEMPORAL_WORKER_BUILD_ID },
      defaultVersioningBehavior: 'PINNED',
    },
  });
  process.on('SIGTERM', () => process.exit(0));
  await worker.run();
}

main().catch((error) => {
  console.error(error);
  process.exit(3);
});
