// Every page works without this script. It keeps a live page up to date, and shows times as ages.
'use strict';

const refreshGap = 1500;
const answerTime = 5000;
const ages = new Intl.RelativeTimeFormat('en', { style: 'narrow' });
const units = [['day', 86400], ['hour', 3600], ['minute', 60], ['second', 1]];

function showAges() {
  for (const time of document.querySelectorAll('time')) {
    const seconds = (Date.parse(time.dateTime) - Date.now()) / 1000;
    const [unit, length] = units.find(([, length]) => Math.abs(seconds) >= 2 * length) ?? units.at(-1);
    const text = ages.format(Math.trunc(seconds / length), unit);
    if (time.textContent !== text) time.textContent = text;
  }
}

// isInUse is true while a person types or has text selected, which a new page would take away.
function isInUse() {
  const field = document.querySelector('main input:focus');
  return (field && field.value !== field.defaultValue) || !getSelection().isCollapsed;
}

function replaceWith(html) {
  const focused = document.activeElement;
  const [id, href] = [focused.id, focused.getAttribute('href')];
  document.querySelector('main').replaceWith(new DOMParser().parseFromString(html, 'text/html').querySelector('main'));
  const same = document.getElementById(id) ?? [...document.querySelectorAll('main a')].find((link) => link.getAttribute('href') === href);
  same?.focus({ preventScroll: true });
}

let shownTag = '';
let heldBackSince = 0;

async function refresh() {
  let isLost = false;
  try {
    const answer = await fetch(location.href, { headers: { 'If-None-Match': shownTag }, signal: AbortSignal.timeout(answerTime) });
    const tag = answer.headers.get('ETag');
    isLost = !tag;
    if (tag && tag !== shownTag) {
      const html = await answer.text();
      heldBackSince ||= Date.now();
      if (!isInUse() || Date.now() - heldBackSince > 2 * answerTime) {
        replaceWith(html);
        [shownTag, heldBackSince] = [tag, 0];
      }
    }
  } catch {
    isLost = true;
  }
  document.getElementById('lost').hidden = !isLost;
}

async function stayLive() {
  for (;;) {
    showAges();
    await new Promise((resolve) => {
      setTimeout(resolve, refreshGap);
      document.onvisibilitychange = resolve;
    });
    if (!document.hidden) await refresh();
  }
}

if (document.querySelector('main[data-live]')) stayLive();
