// This is the Go test worker's workflow Membership, for the TypeScript SDK.
const wf = require('@temporalio/workflow');

// The worker puts its change in here, so that one bundle serves every build.
const change = String('CHANGE_OF_THIS_BUILD');
const activities = wf.proxyActivities({ startToCloseTimeout: '1m' });
const local = wf.proxyLocalActivities({ startToCloseTimeout: '1h' });

async function Membership(customer) {
  let renewals = 0;
  wf.setHandler(wf.defineSignal('renew'), () => { renewals++; });
  if (change !== 'no-update-handler') wf.setHandler(wf.defineUpdate('rename'), (name) => name);
  await local.Bill('');
  await activities[change === 'activity-type' ? 'Invoice' : 'Bill'](change === 'arguments' ? `twice ${customer}` : customer);
  if (change !== 'no-timer') await wf.sleep(change === 'duration' ? '1h' : 1);
  await wf.executeChild(change === 'child' ? 'Statement' : 'Receipt');
  if (change === 'added-step' || (change === 'patched' && wf.patched('bill twice'))) await activities.Bill(customer);
  while (change !== 'early-return') {
    if (customer !== 'stuck') await wf.condition(() => renewals > 0);
    renewals--;
    await local.Bill(customer);
  }
}

wf.setWorkflowOptions({ versioningBehavior: 'AUTO_UPGRADE' }, Membership);
if (change !== 'unknown-type') exports.Membership = Membership;
exports.Receipt = async function Receipt() {};
